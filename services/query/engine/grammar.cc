#include "base/text/utf8.hh"
#include "base/text/words.hh"
#include "dataplane/match/building_parser.hh"
#include "services/query/engine/plan_builder.hh"

#include <algorithm>

namespace trunkline::gateway::query {
namespace {

using namespace dataplane::grammar;
using B = PlanBuilder;

template <void (B::*method)(B::Source), typename... Rules>
struct Tell : seq<Rules...> {
    static void build(B& to, B::Source source) { (to.*method)(source); }
};

struct LineComment : seq<peg::two<'-'>, star<peg::not_one<'\r', '\n'>>> {};
struct BlockComment : seq<peg::string<'/', '*'>, peg::until<peg::string<'*', '/'>>> {};
struct Spaces : star<sor<peg::space, LineComment, BlockComment>> {};

template <typename Rule>
struct Token : seq<Rule, Spaces> {};

template <char... characters>
struct Symbol : Token<peg::string<characters...>> {};

template <Words word>
struct Keyword : seq<AnyCase<word>, peg::not_at<peg::identifier_other>, Spaces> {};

template <char quote>
struct Unquoted : seq<peg::not_at<one<quote>>, peg::not_range<'\0', '\x1f'>> {};

struct Name : sor<peg::identifier, seq<one<'`'>, peg::plus<Unquoted<'`'>>, one<'`'>>> {};

template <void (B::*method)(B::Source)>
struct Named : Token<Tell<method, Name>> {};

template <char quote>
struct Quoted : seq<one<quote>, star<Unquoted<quote>>, Need<one<quote>, "a closing quote">> {};
struct String : sor<Quoted<'\''>, Quoted<'"'>> {};

struct Digits : peg::plus<peg::digit> {};
struct Real : seq<sor<seq<Digits, opt<one<'.'>, opt<Digits>>>, seq<one<'.'>, Digits>>,
                  opt<one<'e', 'E'>, opt<one<'+', '-'>>, Digits>, opt<one<'f', 'F', 'd', 'D'>>> {};
struct Number : seq<opt<one<'-'>>, sor<seq<Digits, one<'l', 'L'>>, Real>> {};

template <Words word, bool truth>
struct Boolean : seq<Keyword<word>> {
    static void build(B& to, B::Source source) { to.constant(source, Type::boolean, truth); }
};

template <typename Rule>
struct NeedOperand : Need<Rule, "an attribute, a constant or '('"> {};

template <Op op, typename... Rules>
struct Unary : seq<Rules...> {
    static void build(B& to, B::Source source) { to.unary(op, source); }
};

template <typename Operator, Op op, typename Right>
struct Infix : seq<Operator, NeedOperand<Right>> {
    static void build(B& to, B::Source source) { to.binary(op, source); }
};

/// Every rule that can reach itself is one of these, or a call, which bounds the parser's stack.
template <typename Opener, typename... Rest>
struct Nested : Tell<&B::ascend, Tell<&B::descend, Opener>, Rest...> {};

struct Disjunction;
struct Closing : Need<Symbol<')'>, "an operator or ')'"> {};

template <void (B::*method)(B::Source)>
struct Reference : seq<opt<at<Token<Name>, one<'.'>>, Named<&B::qualifier>, Symbol<'.'>,
                           Need<at<Name>, "an attribute">>,
                       Named<method>> {};

/// The name includes a namespace, so that an extension is refused as a whole.
struct FunctionName : seq<peg::identifier, opt<one<':'>, peg::identifier>> {};
struct Call : Tell<&B::end_call, at<Token<FunctionName>, one<'('>>,
                   Token<Tell<&B::begin_call, FunctionName>>, Symbol<'('>,
                   opt<sor<Symbol<'*'>, Disjunction>>, Closing> {};

struct Primary
    : sor<Nested<Symbol<'('>, NeedOperand<Disjunction>, Closing>, Token<Tell<&B::number, Number>>,
          Token<Tell<&B::string, String>>, Boolean<"true", true>, Boolean<"false", false>, Call,
          Reference<&B::attribute>> {};
struct NullTest : Unary<Op::is_null, Keyword<"is">, Need<Keyword<"null">, "null">> {};

// As in Siddhi, and not as in SQL, `not` binds tighter than a comparison.
struct Factor
    : sor<Unary<Op::negation, Nested<Keyword<"not">, NeedOperand<Factor>>>,
          seq<Primary, opt<NullTest>>, Unary<Op::minus, Nested<Symbol<'-'>, NeedOperand<Factor>>>,
          Nested<Symbol<'+'>, NeedOperand<Factor>>> {};
struct Product
    : seq<Factor,
          star<sor<Infix<Symbol<'*'>, Op::multiply, Factor>, Infix<Symbol<'/'>, Op::divide, Factor>,
                   Infix<Symbol<'%'>, Op::remainder, Factor>>>> {};
struct Sum : seq<Product, star<sor<Infix<Symbol<'+'>, Op::add, Product>,
                                   Infix<Symbol<'-'>, Op::subtract, Product>>>> {};
struct Comparison : seq<Sum, star<sor<Infix<Symbol<'<', '='>, Op::less_or_equal, Sum>,
                                      Infix<Symbol<'<'>, Op::less, Sum>,
                                      Infix<Symbol<'>', '='>, Op::greater_or_equal, Sum>,
                                      Infix<Symbol<'>'>, Op::greater, Sum>>>> {};
struct Equality : seq<Comparison,
                      star<sor<Infix<Symbol<'=', '='>, Op::equal, Comparison>,
                               Infix<Symbol<'!', '='>, Op::not_equal, Comparison>>>,
                      Need<peg::not_at<one<'='>>, "'=='">> {};
struct Conjunction : seq<Equality, star<Infix<Keyword<"and">, Op::conjunction, Equality>>> {};
struct Disjunction : seq<Conjunction, star<Infix<Keyword<"or">, Op::disjunction, Conjunction>>> {};

struct Filter : Tell<&B::filter, opt<Symbol<'#'>>, Symbol<'['>, NeedOperand<Disjunction>,
                     Need<Symbol<']'>, "an operator or ']'">> {};

struct Amount : Token<Tell<&B::window_amount, Digits, opt<one<'l', 'L'>>>> {};
struct TimeUnit : Token<Tell<&B::window_unit, peg::plus<peg::alpha>>> {};
struct WindowSize
    : Tell<&B::window_end, Amount, opt<TimeUnit, star<Amount, Need<TimeUnit, "a unit of time">>>> {
};
struct WindowClause : seq<Symbol<'#'>, Need<Keyword<"window">, "window">, Need<Symbol<'.'>, "'.'">,
                          Need<Named<&B::window>, "a kind of window">, Need<Symbol<'('>, "'('">,
                          Need<WindowSize, "a whole number">,
                          Need<Symbol<')'>, "')': a window takes one whole number or time">> {};

struct Selected : Tell<&B::selected, NeedOperand<Disjunction>,
                       opt<Keyword<"as">, Need<Named<&B::alias>, "a name">>> {};
struct GroupKey : Need<Reference<&B::group_by>, "an attribute"> {};
struct GroupBy
    : seq<Keyword<"group">, Need<Keyword<"by">, "by">, peg::list<GroupKey, Symbol<','>>> {};
struct Having
    : Tell<&B::having, Tell<&B::begin_having, Keyword<"having">>, NeedOperand<Disjunction>> {};
struct Select : seq<Tell<&B::begin_select, Keyword<"select">>,
                    sor<Tell<&B::select_all, Symbol<'*'>>, peg::list<Selected, Symbol<','>>>,
                    opt<GroupBy>, opt<Having>> {};
struct NoSelect : Tell<&B::select_all, at<Keyword<"insert">>> {};

struct Insert
    : seq<Need<Keyword<"insert">, "insert into">, opt<opt<Keyword<"current">>, Keyword<"events">>,
          Need<Keyword<"into">, "into">, Need<Named<&B::output_stream>, "a stream's name">> {};

/// It names a query for Siddhi's own tools, and means nothing here.
struct Info : seq<Symbol<'@'>, Keyword<"info">, Symbol<'('>, Keyword<"name">, Symbol<'='>,
                  Token<String>, Symbol<')'>> {};

struct WholeQuery
    : seq<Spaces, opt<Info>, Need<Keyword<"from">, "from">,
          Need<seq<peg::not_at<Keyword<"every">>, Named<&B::input_stream>>, "a stream's name">,
          star<Filter>,
          sor<seq<WindowClause, Need<sor<Select, NoSelect>, "select or insert into">>,
              Need<sor<Select, NoSelect>, "'[', #window, select or insert into">>,
          Insert, opt<Symbol<';'>>, Need<peg::eof, "the end of the query">> {};

struct Declaration : seq<Need<Named<&B::declare>, "an attribute's name">,
                         Need<Named<&B::declare_type>, "its type">> {};
struct Declarations
    : seq<Spaces, peg::list<Declaration, Symbol<','>>, Need<peg::eof, "',' or the end">> {};

/// Names what stands where something else was expected, if it is Siddhi's or hard to see.
std::string surprise_in(std::string_view rest) {
    constexpr auto unsupported = std::to_array<std::string_view>(
        {"all",    "define",    "delete", "every", "expired",        "full",  "in",
         "inner",  "join",      "left",   "limit", "offset",         "order", "outer",
         "output", "partition", "return", "right", "unidirectional", "update"});
    const std::string word = text::lower(text::leading_name(rest, "_"));
    if (std::ranges::count(unsupported, word) > 0) {
        return "'" + word + "' is not supported; ";
    }
    const bool is_foreign = !rest.empty() && static_cast<unsigned char>(rest.front()) >= 0x80;
    return is_foreign ? "this is not ASCII: a curly quote, a no-break space, or a name that needs "
                        "backticks; "
                      : "";
}

template <typename Rule>
struct Control : peg::normal<Rule> {
    template <typename Input>
    [[noreturn]] static void raise(const Input& input, B& builder) {
        const std::string_view rest(input.current(), input.end());
        builder.refuse(rest, surprise_in(rest) + "expected " + Rule::expected);
    }
};

template <typename Rule>
Plan parse_as(std::string_view text, Attributes attributes) {
    text = without_byte_order_mark(text);
    return parse_and_build<Rule, Control>(text, PlanBuilder(text, std::move(attributes)));
}

} // namespace

Attributes parse_attributes(std::string_view text) {
    return parse_as<Declarations>(text, {}).input.attributes;
}

Plan parse_query(std::string_view text, Attributes input) {
    return parse_as<WholeQuery>(text, std::move(input));
}

} // namespace trunkline::gateway::query
