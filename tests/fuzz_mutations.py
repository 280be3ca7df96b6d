"""Random changes to a file. Those inside zips, notebooks and HDF5 files reach our own parsers."""

import io
import json
import re
import zipfile

import h5py
import numpy as np

TOKENS = [
    b"",
    b"0",
    b"-1",
    b"1e999",
    b"NaN",
    b"null",
    b"true",
    b'""',
    b'"x"',
    b"[]",
    b"{}",
    b"[[]]",
    b"99999999999",
]
TOKENS += [b",", b";", b"\t", b"\n", b'"', b" ", b"\0", b"\xff\xff\xff\x7f", b"label", b"1,5", "お".encode()]
ATOM = rb'-?\d+(\.\d+)?|"[^"\n]{0,30}"|true|false|null'
PARSED_MEMBERS = (".pkl", ".py", ".pt", "config.json", "model.json", "program.json", "sheet1.xml")

# Each pattern finds words that can stand in for each other. @@ stands for a word of the source.
WORDS = [r"(?<=\.)[A-Za-z_]\w*", r"\b\d+(\.\d+)?\b", r'"[^"\n]*"', r" ([-+*/%@<>]|//|\*\*|==|and|or|in) "]
EXPRESSION = r"(?:(?<=[(\[=])|(?<=[,=] )|(?<=return )|(?<= in ))[\w.]+(\([^()\n]*\))?(?=[,)\]\n:])"
EXPRESSIONS = ["0", "-1", "2", "0.5", "1e999", "10**12", "9**9**9", "1j", "None", "True", "...", '""', 'b"x"']
EXPRESSIONS += [
    "[]",
    "()",
    "{}",
    "{1}",
    "self",
    "torch",
    "range(10**12)",
    "lambda: 0",
    "unknown",
    "unknown()",
]
EXPRESSIONS += ["-@@", "not @@", "[@@]", "(@@, @@)", "{@@: @@}", "*@@", "**@@", "@@()", "@@[0]", "@@[::-1]"]
EXPRESSIONS += ["@@.T", "@@.shape", "@@ / 0", "@@ * @@", "[@@] * 10**12", "len(@@)", "int(@@)", 'f"{@@}"']
EXPRESSIONS += ["[each for each in @@]", "@@ if @@ else 0", "torch.cat(@@)", "torch.zeros(@@)"]
STATEMENTS = [
    "pass",
    "return",
    "return @@",
    "break",
    "continue",
    "raise @@",
    "yield @@",
    "global @@",
    "del @@",
]
STATEMENTS += ["@@ = None", "@@ += @@", "@@, _ = @@", "@@[0] = @@", "@@.append(@@)", "assert @@", "@@(@@)"]
STATEMENTS += [
    "while True: pass",
    "for _ in @@: pass",
    "with @@: pass",
    "if @@: return",
    "class @@(@@): pass",
]


def mutate(content, choice):
    content = bytearray(content)
    for _ in range(choice.choice([1, 1, 1, 2, 4])):
        at, kind = choice.randrange(len(content) + 1), choice.random()
        atoms = list(re.finditer(ATOM, bytes(content))) if content[:1] in b"{[" and kind < 0.8 else []
        if atoms:
            atom = choice.choice(atoms)
            content[atom.start() : atom.end()] = choice.choice([*TOKENS[1:13], choice.choice(atoms)[0]])
        elif kind < 0.35:
            content[at : at + 1] = [choice.randrange(256)]
        elif kind < 0.6 and at < len(content):
            content[at] ^= 1 << choice.randrange(8)
        elif kind < 0.85:
            content[at : at + choice.choice([0, 1, 4])] = choice.choice(TOKENS)
        elif kind < 0.96:
            start = choice.randrange(len(content) + 1)
            content[at : at + choice.choice([0, 20])] = content[start : start + choice.randrange(40)]
        else:
            del content[at:]
    return bytes(content)


def mutate_source(source, choice):
    """Changes to words and lines, of which many leave the text valid Python."""
    for _ in range(choice.choice([1, 1, 2, 3])):
        lines, kind = source.split("\n"), choice.random()
        words = list(re.finditer(choice.choice([*WORDS, EXPRESSION]), source))
        if kind < 0.65 and words:
            word = choice.choice(words)
            like_it = choice.choice(words)[0]
            new = choice.choice(EXPRESSIONS).replace("@@", word[0]) if choice.random() < 0.5 else like_it
            source = source[: word.start()] + new + source[word.end() :]
            continue
        at = choice.randrange(len(lines))
        indent = re.match(r"\s*", lines[at])[0]
        new = choice.choice([choice.choice(lines).strip(), choice.choice(STATEMENTS)])
        name = choice.choice(re.findall(r"[a-z_][\w.]*", lines[at]) or ["x"])
        added = indent + new.replace("@@", name)
        lines[at : at + 1] = choice.choice([[], [added], [added, lines[at]], [lines[at], added]])
        source = "\n".join(lines)
    return source


def mutate_file(path, content, choice):
    file = io.BytesIO(content)
    if path.endswith(".py") and choice.random() < 0.85:
        return mutate_source(content.decode(), choice).encode()
    if path.endswith(".ipynb") and choice.random() < 0.85:
        notebook = json.loads(content)
        cell = choice.choice(notebook["cells"])
        cell["source"] = mutate_source("".join(cell["source"]), choice)
        return json.dumps(notebook).encode()
    if content.startswith((b"\x89HDF", b"MATLAB 7.3")):  # the container is h5py's to parse
        with h5py.File(file, "r+") as store:
            if "model_config" in store.attrs:
                config = mutate(store.attrs["model_config"].encode(), choice)
                store.attrs["model_config"] = config.replace(b"\0", b"").decode(errors="replace")
            else:
                names = []
                store.visit(names.append)
                attributes = dict(store[name := choice.choice(names)].attrs)
                del store[name]
                store[name] = np.ones(choice.choices(range(6), k=choice.randrange(4)))
                store[name].attrs.update(attributes)
        return file.getvalue()
    if content.startswith(b"PK") and (b"config.json" in content or choice.random() < 0.9):
        changed = io.BytesIO()
        with zipfile.ZipFile(file) as archive, zipfile.ZipFile(changed, "w") as output:
            members = {name: archive.read(name) for name in archive.namelist()}
            names = [name for name in members if name.endswith(PARSED_MEMBERS)] or list(members)
            (target,) = choice.choices(names, [len(members[name]) + 100 for name in names])
            members[target] = mutate_file(target, members[target], choice)
            for name, member in members.items():
                output.writestr(name, member)
        return changed.getvalue()
    return mutate(content, choice)
