#include "dataplane/match/grammar.hh"

#include "base/text/utf8.hh"
#include "dataplane/match/building_parser.hh"
#include "dataplane/match/number_literal.hh"
#include "dataplane/match/program_builder.hh"
#include "wire/client_protocol.hh"

namespace trunkline::dataplane::selector {
namespace {

namespace peg = tao::pegtl;
using peg::one;
using peg::opt;
using peg::seq;
using peg::sor;
using peg::star;

/// Fails the whole parse with Rule::expected.
template <typename Rule>
struct Need : sor<Rule, peg::raise<Rule>> {};

struct Spaces : star<one<' ', '\t', '\f', '\r', '\n'>> {};

template <typename Rule>
struct Token : seq<Rule, Spaces> {};

template <char... characters>
struct Symbol : Token<peg::string<characters...>> {};

/// The blocks of Unicode that hold Java's letters, without those of spaces, quotes and operators.
struct Letter
    : sor<peg::alpha, one<'_', '$'>, peg::utf8::one<0xaa, 0xb5, 0xba, 0x203f, 0x2040, 0x2054>,
          peg::utf8::ranges<0xa2, 0xa5, 0xc0, 0xd6, 0xd8, 0xf6, 0xf8, 0x1fff, 0x2070, 0x218f,
                            0x2c00, 0x2dff, 0x3005, 0x3007, 0x3021, 0xd7ff, 0xf900, 0xfefc, 0xff04,
                            0xff04, 0xff10, 0xffe6, 0x10000, 0x1efff, 0x20000, 0x3ffff>> {};
struct LetterOrDigit : sor<Letter, peg::digit> {};

template <char... letters>
struct Keyword : seq<peg::istring<letters...>, peg::not_at<LetterOrDigit>, Spaces> {};

struct And : Keyword<'A', 'N', 'D'> {
    static constexpr const char* expected = "AND";
};
struct Null : Keyword<'N', 'U', 'L', 'L'> {
    static constexpr const char* expected = "NULL";
};
struct Between : Keyword<'B', 'E', 'T', 'W', 'E', 'E', 'N'> {};
struct Escape : Keyword<'E', 'S', 'C', 'A', 'P', 'E'> {};
struct False : Keyword<'F', 'A', 'L', 'S', 'E'> {};
struct In : Keyword<'I', 'N'> {};
struct Is : Keyword<'I', 'S'> {};
struct Like : Keyword<'L', 'I', 'K', 'E'> {};
struct Not : Keyword<'N', 'O', 'T'> {};
struct Or : Keyword<'O', 'R'> {};
struct True : Keyword<'T', 'R', 'U', 'E'> {};
struct Reserved : sor<And, Between, Escape, False, In, Is, Like, Not, Null, Or, True> {};

struct Identifier : seq<peg::not_at<Reserved>, Letter, star<LetterOrDigit>> {
    static void build(ProgramBuilder& to, std::string_view source) { to.identifier(source); }
};

template <typename Word, bool truth>
struct Boolean : seq<Word> {
    static void build(ProgramBuilder& to, std::string_view source) {
        to.literal(source, Value(truth));
    }
};

template <typename Digit>
struct DigitsOf : seq<Digit, star<star<one<'_'>>, Digit>> {};
struct Digits : DigitsOf<peg::digit> {};
struct HexDigits : DigitsOf<peg::xdigit> {};
struct HexPrefix : peg::istring<'0', 'x'> {};
struct FloatSuffix : one<'f', 'F', 'd', 'D'> {};

template <char mark>
struct Exponent : seq<peg::istring<mark>, opt<one<'+', '-'>>, Digits> {};

template <typename Run>
struct Fraction : sor<seq<Run, one<'.'>, opt<Run>>, seq<one<'.'>, Run>> {};

/// It belongs to the literal because the least long has no positive twin.
struct MinusSign : opt<Symbol<'-'>> {};

struct Approximate : seq<MinusSign,
                         sor<seq<HexPrefix, sor<Fraction<HexDigits>, HexDigits>, Exponent<'p'>>,
                             seq<Fraction<Digits>, opt<Exponent<'e'>>>,
                             seq<Digits, sor<Exponent<'e'>, peg::at<FloatSuffix>>>>,
                         opt<FloatSuffix>> {
    static void build(ProgramBuilder& to, std::string_view source) {
        to.literal(source, approximate_literal(source));
    }
};

struct Exact : seq<MinusSign,
                   sor<seq<HexPrefix, HexDigits>,
                       seq<peg::istring<'0', 'b'>, DigitsOf<one<'0', '1'>>>, Digits>,
                   opt<one<'l', 'L'>>> {
    static void build(ProgramBuilder& to, std::string_view source) {
        to.literal(source, exact_literal(source));
    }
};

struct ClosingQuote : one<'\''> {
    static constexpr const char* expected = "a closing quote";
};
struct Quoted : seq<one<'\''>, star<sor<peg::not_one<'\''>, peg::two<'\''>>>, Need<ClosingQuote>> {
    static void build(ProgramBuilder& to, std::string_view source) { to.quoted(source); }
};
struct String : Token<Quoted> {
    static constexpr const char* expected = "a string in single quotes";
};
struct StringLiteral : seq<Quoted> {
    static void build(ProgramBuilder& to, std::string_view /*source*/) { to.string_literal(); }
};

/// Every rule that can reach itself starts with one of these, which bounds the parser's stack.
template <typename Opener>
struct Descend : seq<Opener> {
    static void build(ProgramBuilder& to, std::string_view source) { to.descend(source); }
};

template <typename Operator, Op op, typename Operand>
struct Prefix : seq<Descend<Operator>, Need<Operand>> {
    static void build(ProgramBuilder& to, std::string_view source) { to.prefix(op, source); }
};

template <typename Operator, Op op, typename Right>
struct Infix : seq<Operator, Need<Right>> {
    static void build(ProgramBuilder& to, std::string_view /*source*/) { to.binary(op); }
};

struct Expression {
    static constexpr const char* expected = "an identifier, a literal or '('";
};

struct Disjunction;

struct GroupEnd : Symbol<')'> {
    static constexpr const char* expected = "an operator or ')'";
};
struct Group : seq<Descend<Symbol<'('>>, Need<Disjunction>, Need<GroupEnd>> {
    static void build(ProgramBuilder& to, std::string_view source) { to.group(source); }
};

struct Operand : Token<sor<StringLiteral, Identifier, Approximate, Exact, Boolean<True, true>,
                           Boolean<False, false>>> {};
struct Factor : sor<Operand, Group, Prefix<Symbol<'+'>, Op::plus, Factor>,
                    Prefix<Symbol<'-'>, Op::minus, Factor>>,
                Expression {};
struct Product : seq<Factor, star<sor<Infix<Symbol<'*'>, Op::multiply, Factor>,
                                      Infix<Symbol<'/'>, Op::divide, Factor>>>>,
                 Expression {};
struct Sum : seq<Product, star<sor<Infix<Symbol<'+'>, Op::add, Product>,
                                   Infix<Symbol<'-'>, Op::subtract, Product>>>>,
             Expression {};

struct Comparison
    : sor<Infix<Symbol<'='>, Op::equal, Sum>, Infix<Symbol<'<', '>'>, Op::not_equal, Sum>,
          Infix<Symbol<'<', '='>, Op::less_or_equal, Sum>, Infix<Symbol<'<'>, Op::less, Sum>,
          Infix<Symbol<'>', '='>, Op::greater_or_equal, Sum>,
          Infix<Symbol<'>'>, Op::greater, Sum>> {};

template <void (ProgramBuilder::*test)(bool), bool is_negated, typename... Rules>
struct Test : seq<Rules...> {
    static void build(ProgramBuilder& to, std::string_view /*source*/) { (to.*test)(is_negated); }
};

struct ListStart : Symbol<'('> {
    static constexpr const char* expected = "'('";
};
struct ListEnd : Symbol<')'> {
    static constexpr const char* expected = "',' or ')'";
};
struct List : seq<Need<ListStart>, Need<String>, star<Symbol<','>, Need<String>>, Need<ListEnd>> {};

template <bool is_negated>
struct Membership
    : sor<Test<&ProgramBuilder::between, is_negated, Between, Need<Sum>, Need<And>, Need<Sum>>,
          Test<&ProgramBuilder::like, is_negated, Like, Need<String>, opt<Escape, Need<String>>>,
          Test<&ProgramBuilder::in, is_negated, In, List>> {
    static constexpr const char* expected = "BETWEEN, IN or LIKE";
};

struct Nullness : sor<Test<&ProgramBuilder::is_null, false, Null>,
                      Test<&ProgramBuilder::is_null, true, Not, Need<Null>>> {
    static constexpr const char* expected = "NULL or NOT NULL";
};

struct Predicate : seq<Sum, opt<sor<Comparison, seq<Is, Need<Nullness>>, Membership<false>,
                                    seq<Not, Need<Membership<true>>>>>> {};
struct Negation : sor<Prefix<Not, Op::negation, Negation>, Predicate>, Expression {};
struct Conjunction : seq<Negation, star<Infix<And, Op::conjunction, Negation>>>, Expression {};
struct Disjunction : seq<Conjunction, star<Infix<Or, Op::disjunction, Conjunction>>>, Expression {};

struct End : peg::eof {
    static constexpr const char* expected = "an operator or the end";
};
struct Selector : seq<Spaces, sor<peg::eof, seq<Need<Disjunction>, Need<End>>>> {};

template <typename Rule>
struct Control : peg::normal<Rule> {
    template <typename Input>
    [[noreturn]] static void raise(const Input& input, ProgramBuilder& /*builder*/) {
        throw SyntaxError{input.current(), std::string("expected ") + Rule::expected};
    }
};

} // namespace

Program parse(std::string_view selector) {
    if (selector.size() > wire::selector_bytes_max) {
        throw SyntaxError{
            selector.begin() + well_formed_bytes(selector.substr(0, wire::selector_bytes_max)),
            "expected at most " + std::to_string(wire::selector_bytes_max) + " bytes"};
    }
    if (const std::size_t good = well_formed_bytes(selector); good < selector.size()) {
        throw SyntaxError{selector.begin() + good, "expected UTF-8"};
    }
    return parse_and_build<Selector, Control>(selector, ProgramBuilder(selector.size()));
}

} // namespace trunkline::dataplane::selector
