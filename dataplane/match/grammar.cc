#include "dataplane/match/grammar.hh"

#include "base/text/utf8.hh"
#include "dataplane/match/building_parser.hh"
#include "dataplane/match/number_literal.hh"
#include "dataplane/match/program_builder.hh"
#include "wire/client_protocol.hh"

namespace trunkline::dataplane::selector {
namespace {

using namespace grammar;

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

template <Words word>
struct Keyword : seq<AnyCase<word>, peg::not_at<LetterOrDigit>, Spaces> {};

template <Words... words>
struct AnyKeyword : sor<Keyword<words>...> {};
struct Reserved : AnyKeyword<"AND", "BETWEEN", "ESCAPE", "FALSE", "IN", "IS", "LIKE", "NOT", "NULL",
                             "OR", "TRUE"> {};

struct Identifier : seq<peg::not_at<Reserved>, Letter, star<LetterOrDigit>> {
    static void build(ProgramBuilder& to, std::string_view source) { to.identifier(source); }
};

template <Words word, bool truth>
struct Boolean : seq<Keyword<word>> {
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

template <char letter>
struct Exponent : seq<peg::istring<letter>, opt<one<'+', '-'>>, Digits> {};

template <typename Part>
struct Fraction : sor<seq<Part, one<'.'>, opt<Part>>, seq<one<'.'>, Part>> {};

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

struct Quoted : seq<one<'\''>, star<sor<peg::not_one<'\''>, peg::two<'\''>>>,
                    Need<one<'\''>, "a closing quote">> {
    static void build(ProgramBuilder& to, std::string_view source) { to.quoted(source); }
};
struct NeedString : Need<Token<Quoted>, "a string in single quotes"> {};
struct StringLiteral : seq<Quoted> {
    static void build(ProgramBuilder& to, std::string_view /*source*/) { to.string_literal(); }
};

/// Every rule that can reach itself starts with one of these, which bounds the parser's stack.
template <typename Opener>
struct Descend : seq<Opener> {
    static void build(ProgramBuilder& to, std::string_view source) { to.descend(source); }
};

template <typename Rule>
struct NeedOperand : Need<Rule, "an identifier, a literal or '('"> {};

template <typename Operator, Op op, typename Operand>
struct Prefix : seq<Descend<Operator>, NeedOperand<Operand>> {
    static void build(ProgramBuilder& to, std::string_view source) { to.prefix(op, source); }
};

template <typename Operator, Op op, typename Right>
struct Infix : seq<Operator, NeedOperand<Right>> {
    static void build(ProgramBuilder& to, std::string_view /*source*/) { to.binary(op); }
};

struct Disjunction;

struct Group
    : seq<Descend<Symbol<'('>>, NeedOperand<Disjunction>, Need<Symbol<')'>, "an operator or ')'">> {
    static void build(ProgramBuilder& to, std::string_view source) { to.group(source); }
};

struct Operand : Token<sor<StringLiteral, Identifier, Approximate, Exact, Boolean<"TRUE", true>,
                           Boolean<"FALSE", false>>> {};
struct Factor : sor<Operand, Group, Prefix<Symbol<'+'>, Op::plus, Factor>,
                    Prefix<Symbol<'-'>, Op::minus, Factor>> {};
struct Product : seq<Factor, star<sor<Infix<Symbol<'*'>, Op::multiply, Factor>,
                                      Infix<Symbol<'/'>, Op::divide, Factor>>>> {};
struct Sum : seq<Product, star<sor<Infix<Symbol<'+'>, Op::add, Product>,
                                   Infix<Symbol<'-'>, Op::subtract, Product>>>> {};

struct Comparison
    : sor<Infix<Symbol<'='>, Op::equal, Sum>, Infix<Symbol<'<', '>'>, Op::not_equal, Sum>,
          Infix<Symbol<'<', '='>, Op::less_or_equal, Sum>, Infix<Symbol<'<'>, Op::less, Sum>,
          Infix<Symbol<'>', '='>, Op::greater_or_equal, Sum>,
          Infix<Symbol<'>'>, Op::greater, Sum>> {};

template <void (ProgramBuilder::*test)(bool), bool is_negated, typename... Rules>
struct Test : seq<Rules...> {
    static void build(ProgramBuilder& to, std::string_view /*source*/) { (to.*test)(is_negated); }
};

struct List : seq<Need<Symbol<'('>, "'('">, NeedString, star<Symbol<','>, NeedString>,
                  Need<Symbol<')'>, "',' or ')'">> {};

template <bool is_negated>
struct Membership : sor<Test<&ProgramBuilder::between, is_negated, Keyword<"BETWEEN">,
                             NeedOperand<Sum>, Need<Keyword<"AND">, "AND">, NeedOperand<Sum>>,
                        Test<&ProgramBuilder::like, is_negated, Keyword<"LIKE">, NeedString,
                             opt<Keyword<"ESCAPE">, NeedString>>,
                        Test<&ProgramBuilder::in, is_negated, Keyword<"IN">, List>> {};

struct Nullness
    : sor<Test<&ProgramBuilder::is_null, false, Keyword<"NULL">>,
          Test<&ProgramBuilder::is_null, true, Keyword<"NOT">, Need<Keyword<"NULL">, "NULL">>> {};

struct Predicate
    : seq<Sum, opt<sor<Comparison, seq<Keyword<"IS">, Need<Nullness, "NULL or NOT NULL">>,
                       Membership<false>,
                       seq<Keyword<"NOT">, Need<Membership<true>, "BETWEEN, IN or LIKE">>>>> {};

struct Negation : sor<Prefix<Keyword<"NOT">, Op::negation, Negation>, Predicate> {};
struct Conjunction : seq<Negation, star<Infix<Keyword<"AND">, Op::conjunction, Negation>>> {};
struct Disjunction : seq<Conjunction, star<Infix<Keyword<"OR">, Op::disjunction, Conjunction>>> {};

struct End : Need<peg::eof, "an operator or the end"> {};
struct Selector : seq<Spaces, sor<peg::eof, seq<NeedOperand<Disjunction>, End>>> {};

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
