"""One clean CSV table, written again as people and spreadsheets save it."""

import re


def _rows(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


def _cells(change):
    return _rows(lambda line: ",".join(change(line.split(","))))


def _after_second_line(extra):
    return lambda text: re.sub(r"\A(.*\n.*\n)", rf"\1{extra}\n", text)


WAYS = {
    "clean": str,
    "semicolons": lambda text: text.replace(",", ";"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "quoted decimal commas": _cells(lambda row: [f'"{c.replace(".", ",")}"' for c in row]),
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces after commas": lambda text: text.replace(",", ", "),
    "Excel on Windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old Mac": lambda text: text.replace("\n", "\r"),
    "capital header": lambda text: re.sub(r"\A.*", lambda found: found[0].upper(), text),
    "title": lambda text: "Survey of the lab, second floor\n\n" + text,
    "padded title": lambda text: "Survey,,\n,,\n" + text,
    "separator line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "blank line": _after_second_line(""),
    "comment": _after_second_line("# checked, twice"),
    "separators below": lambda text: text + ",,\n,,\n",
    "trailing separator": _rows(lambda line: line + ","),
    "empty first column": _rows(lambda line: "," + line),
    "columns reversed": _cells(reversed),
}


def written(folder, text, name="table.csv"):
    path = folder / name
    path.write_bytes(text.encode())
    return path
