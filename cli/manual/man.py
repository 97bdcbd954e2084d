"""Man pages."""

import re

from sources import Argument, Command, Keys

SEE_ALSO = r""".SH "SEE ALSO"
.BR trunkline (1),
.BR trunklined (8),
.BR trunkline.ini (5),
and the manual in /usr/share/doc/trunkline.
"""

FILE_INTRODUCTION = r""".SH NAME
trunkline.ini \- settings of a Trunkline gateway
.SH SYNOPSIS
/etc/trunkline/trunkline.ini
.SH DESCRIPTION
An INI file with these keys under
.BR [general] .
.BI \-D key = value
beats
.BI CRESCO_ key
in the environment, which beats the file.
.SH KEYS
"""


def roff(text: str) -> str:
    """One line, from the little Markdown that help texts and tables hold."""
    text = re.sub(r"\[([^]]+)\]\([^)]+\)", r"\1", text)
    text = text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")
    return re.sub(r"^\.", r"\\&.", re.sub("`(.*?)`", r"\\fB\1\\fR", text))


def page(name: str, section: int, version: str, body: str) -> str:
    title = f'.TH {name.upper()} {section} "" "Trunkline {version}"\n.nh\n.ad l\n'
    return title + body + SEE_ALSO


def entry(argument: Argument) -> str:
    names = ", ".join(rf"\fB{roff(name)}\fR" for name in argument.names)
    value = rf"\fI{roff(argument.value)}\fR" if argument.value else ""
    return f".TP\n{f'{names} {value}'.strip()}\n{roff(argument.text)}\n"


def command_page(command: Command, section: int, version: str) -> str:
    name = command.words[0]
    body = (
        f".SH NAME\n{roff(name)} \\- {roff(re.split('[.] ', command.summary)[0])}\n"
        f".SH SYNOPSIS\n.B {roff(name)}\n{roff(command.synopsis)}\n"
        f".SH DESCRIPTION\n{roff(command.summary)}.\n"
        f".SH OPTIONS\n{''.join(map(entry, command.options))}"
    )
    if command.verbs:
        body += ".SH VERBS\n"
    for verb in command.walk():
        if verb is not command and not verb.verbs:
            body += f'.SS "{roff(" ".join([*verb.words[1:], verb.synopsis]))}"\n'
            body += f"{roff(verb.summary)}.\n"
            own = [option for option in verb.options if "--help" not in option.names]
            body += "".join(map(entry, verb.positionals + own))
    body += '.SH "EXIT STATUS"\n0 on success, 1 on failure and 2 on wrong usage.\n'
    return page(name, section, version, body)


def keys_page(keys: Keys, version: str) -> str:
    body = FILE_INTRODUCTION
    for heading, rows in keys.items():
        body += f'.SS "{roff(heading)}"\n'
        for row in rows:
            body += f".TP\n{roff(row['Key'])}\n{roff(row['Meaning'])}\n"
            for column, cell in row.items():
                if column not in ("Key", "Meaning"):
                    body += f".br\n{column}: {roff(cell)}\n"
    return page("trunkline.ini", 5, version, body)
