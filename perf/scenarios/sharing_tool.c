// A Valgrind tool that follows cache lines between a gateway's workers, as a coherence protocol
// would. It records while the file that --while names exists, and then prints tab-separated rows:
//
//   move  COUNT  ADDRESS  the stacks that mapped the memory, moved the line, and moved it before
//   page  1      IS_LOCAL the stack that mapped the memory
//
// A line moves when a worker writes one that another holds, or reads one that another has written.
// A page that a worker writes is local if the first write ever came from a thread pinned there.

#include <pub_tool_basics.h>

#include <pub_tool_debuginfo.h>
#include <pub_tool_execontext.h>
#include <pub_tool_hashtable.h>
#include <pub_tool_libcbase.h>
#include <pub_tool_libcfile.h>
#include <pub_tool_libcprint.h>
#include <pub_tool_machine.h>
#include <pub_tool_mallocfree.h>
#include <pub_tool_options.h>
#include <pub_tool_threadstate.h>
#include <pub_tool_tooliface.h>
#include <pub_tool_vkiscnums.h>

void VG_(vg_yield)(void); // In the core, but not in its public headers.

enum { line_bytes = 64, page_bytes = 4096, threads_max = 500, mappings_max = 65536 };

typedef struct {
    UChar holders; // A bit for each worker.
    Bool is_written;
    ExeContext* moved_by;
} Line;

typedef struct {
    VgHashNode node;
    ULong first_cores; // The affinity of its first writer.
    ULong worker_cores;
    Line lines[page_bytes / line_bytes];
} Page;

typedef struct {
    VgHashNode node;
    ExeContext* mapped_by;
    ExeContext* moved_by;
    ExeContext* moved_before_by;
    Addr example;
    ULong count;
} Moves;

static struct {
    UChar worker_bit;
    ULong cores;
} threads[threads_max], *running;

static struct {
    Addr start;
    SizeT size;
    ExeContext* mapped_by;
} mappings[mappings_max];
static UInt mapping_count;

static const HChar* switch_path = "";
static Bool is_recording;
static VgHashTable* pages;
static VgHashTable* moves;

static void* find_or_add(VgHashTable* table, UWord key, SizeT size) {
    VgHashNode* node = VG_(HT_lookup)(table, key);
    if (node == NULL) {
        node = VG_(calloc)("sharing", 1, size);
        node->key = key;
        VG_(HT_add_node)(table, node);
    }
    return node;
}

static ExeContext* stack_now(void) {
    return VG_(record_ExeContext)(VG_(get_running_tid)(), 0);
}

static ExeContext* mapper_of(Addr address) {
    for (UInt i = mapping_count; i-- > 0;) {
        if (address - mappings[i].start < mappings[i].size) {
            return mappings[i].mapped_by;
        }
    }
    return VG_(null_ExeContext)();
}

static void note_move(Addr address, Line* line) {
    ExeContext* mapped_by = mapper_of(address);
    ExeContext* moved_by = stack_now();
    const UWord key = (UWord)VG_(get_ECU_from_ExeContext)(mapped_by) << 32 |
                      VG_(get_ECU_from_ExeContext)(moved_by);
    Moves* entry = find_or_add(moves, key, sizeof(Moves));
    ExeContext* before = line->moved_by != NULL ? line->moved_by : moved_by;
    *entry = (Moves){entry->node, mapped_by, moved_by, before, address, entry->count + 1};
    line->moved_by = moved_by;
}

static void touch_line(Addr address, Bool is_write) {
    const UChar own = is_recording ? running->worker_bit : 0;
    if (own == 0 && !is_write) {
        return;
    }
    Page* page = find_or_add(pages, address / page_bytes, sizeof(Page));
    if (is_write && page->first_cores == 0) {
        page->first_cores = running->cores;
    }
    if (own == 0) {
        return;
    }
    Line* line = &page->lines[address % page_bytes / line_bytes];
    if (is_write ? (line->holders & ~own) != 0 : line->is_written && !(line->holders & own)) {
        note_move(address, line);
    }
    line->holders = is_write ? own : line->holders | own;
    line->is_written |= is_write;
    page->worker_cores |= is_write ? running->cores : 0;
}

static void touch(Addr address, UWord size, UWord is_write) {
    for (Addr at = address; at < address + size; at = (at / line_bytes + 1) * line_bytes) {
        touch_line(at, is_write);
    }
}

static void print_function(UInt depth, DiEpoch epoch, Addr code, void* unused) {
    const HChar* name = NULL;
    // A stripped library's own name stands for its functions.
    const Bool is_known =
        VG_(get_fnname)(epoch, code, &name) || VG_(get_objname)(epoch, code, &name);
    VG_(printf)("%s%s", depth == 0 ? "\t" : ";", is_known ? name : "?");
}

static void report(void) {
    VG_(HT_ResetIter)(moves);
    for (const Moves* entry; (entry = VG_(HT_Next)(moves)) != NULL;) {
        VG_(printf)("move\t%llu\t%#lx", entry->count, entry->example);
        VG_(apply_ExeContext)(print_function, NULL, entry->mapped_by);
        VG_(apply_ExeContext)(print_function, NULL, entry->moved_by);
        VG_(apply_ExeContext)(print_function, NULL, entry->moved_before_by);
        VG_(printf)("\n");
    }
    VG_(HT_ResetIter)(pages);
    for (const Page* page; (page = VG_(HT_Next)(pages)) != NULL;) {
        if (page->worker_cores != 0) {
            VG_(printf)("page\t1\t%d", page->first_cores == page->worker_cores);
            VG_(apply_ExeContext)(print_function, NULL, mapper_of(page->node.key * page_bytes));
            VG_(printf)("\n");
        }
    }
    VG_(printf)("end of report\n");
}

static void on_resume(ThreadId thread, ULong blocks) {
    struct vg_stat unused;
    const Bool should_record = !sr_isError(VG_(stat)(switch_path, &unused));
    if (is_recording && !should_record) {
        report();
    }
    is_recording = should_record;
    running = &threads[thread];
}

static void on_thread(ThreadId parent, ThreadId child) {
    threads[child].worker_bit = 0;
    threads[child].cores = parent == VG_INVALID_THREADID ? ~0ULL : threads[parent].cores;
}

// A gateway's threads name and pin only themselves.
static void before_call(ThreadId thread, UInt number, UWord* arguments, UInt count) {
    const HChar* name = (const HChar*)arguments[1];
    if (number == __NR_sched_setaffinity) {
        threads[thread].cores = *(const ULong*)arguments[2];
    } else if (number == __NR_prctl && arguments[0] == VKI_PR_SET_NAME &&
               VG_(strncmp)(name, "worker-", 7) == 0) {
        threads[thread].worker_bit = 1 << VG_(strtoll10)(name + 7, NULL);
    }
}

static void after_call(ThreadId thread, UInt number, UWord* arguments, UInt count, SysRes result) {
    if (number == __NR_mmap && !sr_isError(result) && mapping_count < mappings_max) {
        mappings[mapping_count].start = sr_Res(result);
        mappings[mapping_count].size = arguments[1];
        mappings[mapping_count++].mapped_by = stack_now();
    } else if (number == __NR_munmap) {
        for (UWord offset = 0; offset < arguments[1]; offset += page_bytes) {
            VG_(free)(VG_(HT_remove)(pages, (arguments[0] + offset) / page_bytes));
        }
    } else if (number == __NR_clock_gettime && threads[thread].worker_bit != 0) {
        VG_(vg_yield)(); // Workers take turns poll by poll, as if they ran side by side.
    }
}

static void add_touch(IRSB* block, IRExpr* address, IRType type, Bool is_write, IRExpr* guard) {
    IRExpr** arguments =
        mkIRExprVec_3(address, mkIRExpr_HWord(sizeofIRType(type)), mkIRExpr_HWord(is_write));
    IRDirty* call = unsafeIRDirty_0_N(0, "touch", VG_(fnptr_to_fnentry)(touch), arguments);
    call->guard = guard != NULL ? guard : call->guard;
    addStmtToIRSB(block, IRStmt_Dirty(call));
}

static IRSB* instrument(VgCallbackClosure* closure, IRSB* in, const VexGuestLayout* layout,
                        const VexGuestExtents* extents, const VexArchInfo* host, IRType guest_word,
                        IRType host_word) {
    IRSB* out = deepCopyIRSBExceptStmts(in);
    for (Int i = 0; i < in->stmts_used; ++i) {
        IRStmt* step = in->stmts[i];
        if (step->tag == Ist_WrTmp && step->Ist.WrTmp.data->tag == Iex_Load) {
            const IRExpr* load = step->Ist.WrTmp.data;
            add_touch(out, load->Iex.Load.addr, load->Iex.Load.ty, False, NULL);
        } else if (step->tag == Ist_Store) {
            const IRType type = typeOfIRExpr(in->tyenv, step->Ist.Store.data);
            add_touch(out, step->Ist.Store.addr, type, True, NULL);
        } else if (step->tag == Ist_CAS) {
            add_touch(out, step->Ist.CAS.details->addr, Ity_I8, True, NULL);
        } else if (step->tag == Ist_LoadG) {
            const IRLoadG* load = step->Ist.LoadG.details;
            add_touch(out, load->addr, Ity_I8, False, load->guard);
        } else if (step->tag == Ist_StoreG) {
            const IRStoreG* store = step->Ist.StoreG.details;
            add_touch(out, store->addr, Ity_I8, True, store->guard);
        }
        addStmtToIRSB(out, step);
    }
    return out;
}

static Bool take_option(const HChar* option) {
    return VG_STR_CLO(option, "--while", switch_path);
}

static void do_nothing(void) {}
static void finish(Int status) {}

static void start(void) {
    VG_(details_name)("sharing");
    VG_(details_description)("cache lines that move between workers");
    VG_(details_copyright_author)("");
    VG_(details_bug_reports_to)("Trunkline");
    VG_(basic_tool_funcs)(do_nothing, instrument, finish);
    VG_(needs_command_line_options)(take_option, do_nothing, do_nothing);
    VG_(needs_syscall_wrapper)(before_call, after_call);
    VG_(track_start_client_code)(on_resume);
    VG_(track_pre_thread_ll_create)(on_thread);
    pages = VG_(HT_construct)("pages");
    moves = VG_(HT_construct)("moves");
}

VG_DETERMINE_INTERFACE_VERSION(start)
