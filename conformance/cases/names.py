"""Names."""

from ..calls import ANY_ERROR, NOT_FOUND, OK
from ..catalog import ON_DISK, case
from ..trial import Trial, if_supported
from .reading import TEN

# A name, and the one that a careless plugin would turn it into. No mistake leads out of the folder.
_NAMES = {
    "space": ("a b", "a+b", "a space"),
    "leading_space": (" a", "a", "a space at its start"),
    "trailing_space": ("a ", "a", "a space at its end"),
    "percent": ("a%20b", "a b", "`%20`"),
    "percent_slash": ("a%2Fb", "a%2fb%", "`%2F`"),
    "format_marks": ("%s%n%d", "%", "`printf` marks"),
    "plus": ("a+b", "a b", "a plus sign"),
    "hash": ("#a#b", "#a", "`#` at its start"),
    "question": ("a?b=c", "a", "a question mark"),
    "star": ("a*", "ab", "a star"),
    "brackets": ("a[1].txt", "a1.txt", "square brackets"),
    "backslash": ("a\\b", "ab", "a backslash"),
    "colon": ("a:b", "b", "a colon"),
    "quotes": ("a'b\"c", "abc", "quotes"),
    "markup": ("<a>&amp;", "<a>&", "XML markup"),
    "punctuation": ("a;b,c=@!$(){}^", "a", "other punctuation"),
    "dash": ("-a", "a", "a dash at its start"),
    "dots": ("..a..b", "a.b", "two dots in a row"),
    "trailing_dot": ("a.", "a", "a dot at its end"),
    "tab": ("a\tb", "a b", "a tab"),
    "case": ("Name", "name", "capital letters"),
    "accents": ("caf\u00e9", "cafe", "accented letters"),
    "decomposed": ("cafe\u0301", "caf\u00e9", "a combining accent"),
    "cjk": ("\u6587\u4ef6", "__", "Chinese characters"),
    "emoji": ("a\U0001f600", "a", "a character of four bytes"),
    "compressed": ("a.gz", "a", "the suffix `.gz`"),
    "long": ("n" * 199 + "1", "n" * 199 + "2", "200 characters"),
}


def literal(t: Trial, name: str, decoy: str) -> None:
    t.expect_content(name, TEN)
    t.expect_content(decoy, b"decoy")
    with if_supported():
        t.expect_children("", [name, decoy])
    with if_supported():
        t.expect_size(name, len(TEN))
    if not t.has("read_only"):
        with if_supported():
            _use_in_every_change(t, name, decoy)


def _use_in_every_change(t: Trial, name: str, decoy: str) -> None:
    t.call("rename_file", name, "plain")
    t.make_parent(name)
    t.call("copy_file", "plain", inner := f"{name}/{name}")
    t.expect_children(name, [name])
    t.expect_content(inner, TEN)
    t.call("delete_file", inner)
    t.attempt("delete_dir", name).expect(OK, *[NOT_FOUND] * t.has("implicit_directories"))
    t.expect_content(decoy, b"decoy")
    t.expect_children("", ["plain", decoy])


for kind, (name, decoy, words) in _NAMES.items():
    contract = f"A name with {words} is taken literally by every op."
    given = {name: TEN, decoy: b"decoy"}
    case(f"names.{kind}", contract, given, only_reads=True, name=name, decoy=decoy)(literal)


def literal_or_refused(t: Trial, name: str) -> None:
    """A store may have limits, but it must say so, and not store the file under another name."""
    answer = t.attempt("new_writable_file", name)
    if answer.ok:
        writer = answer.value
        answer = writer.attempt_append(TEN)
        answer = writer.attempt("close") if answer.ok else answer
    t.expect_tree({name: TEN} if answer.ok else {})


for kind, name, words in (
    ("newline", "a\nb", "a line break"),
    ("control", "a\x01\x7fb", "control characters"),
    ("longest", "n" * 255, "255 characters"),
    ("too_long", "n" * 5000, "5,000 characters"),
):
    contract = f"A name with {words} is taken literally or refused, and never altered."
    case(f"names.{kind}", contract, name=name)(literal_or_refused)
contract = "A name that is not UTF-8 is taken literally or refused, and never altered."
case("names.not_utf8", contract, when=ON_DISK, name="a\udcffb")(literal_or_refused)


def long_path(t: Trial, levels: int, may_refuse: bool) -> None:
    path = "d"
    for level in range(levels):
        path += f"/{level}{'d' * 99}"
        made = t.attempt("recursively_create_dir", path)
        if not made.expect(OK, *(ANY_ERROR if may_refuse else ())).ok:
            return
    t.make({"f": b"decoy"})
    for name in "12":
        t.write(f"{path}/{name}", name.encode())
    t.expect_tree({"f": b"decoy", f"{path}/1": b"1", f"{path}/2": b"2"})
    with if_supported():
        t.call("delete_recursively", "d")
        t.expect_children("", ["f"])


case("names.long_path", "A path of 600 characters works.", levels=6, may_refuse=False)(long_path)
contract = "A path of 3,000 characters works or is refused, and is never cut short."
case("names.very_long_path", contract, when=ON_DISK, levels=30, may_refuse=True)(long_path)
