"""100 everyday commands of a coding agent, in ten episodes on two projects from PyPI.

A model wrote them before `--execute` existed, after the kinds of command in public logs of coding agents.
"""

INFLECTION = [
    [  # finding its way around
        "pwd && ls",
        "git log --oneline -5",
        "git status",
        "find . -name '*.py' -not -path './.venv/*' | sort",
        "wc -l inflection/__init__.py test_inflection.py",
        "grep -n '^def ' inflection/__init__.py",
        "sed -n '140,175p' inflection/__init__.py",
        ".venv/bin/python --version",
        ".venv/bin/python -m pytest -q 2>&1 | tail -3",
        "cat setup.cfg",
    ],
    [  # reproducing and fixing
        "cat > repro.py <<'EOF'\nimport inflection\n\nassert inflection.pluralize('cactus') == 'cacti'\nEOF",
        "python3 repro.py && echo OK",
        "grep -n 'octop' -r inflection --include='*.py'",
        "sed -i 's/(octop|vir)/(octop|vir|cact)/' inflection/__init__.py",
        "python3 repro.py && echo OK",
        "git diff",
        ".venv/bin/pytest -q -x",
        "rm repro.py && git status --short",
        "git add -A && git commit -q -m 'Pluralize cactus' && git log -1 --stat --format=%s",
        "git status",
    ],
    [  # editing with a script, and stashing
        "python3 - <<'EOF'\nfrom pathlib import Path\np = Path('inflection/__init__.py')\n"
        "p.write_text(p.read_text().replace('word.replace(\\'_\\', \\'-\\')', 'word.replace(\\'_\\', \\'--\\')'))\nEOF",
        "git diff --stat",
        "grep -n \"'--'\" inflection/__init__.py",
        ".venv/bin/python -m pytest -q -k dasherize --tb=short",
        "git stash",
        "grep -c \"'--'\" inflection/__init__.py",
        ".venv/bin/python -m pytest -q -k dasherize 2>&1 | tail -1",
        "git stash pop -q && git diff -U0",
        "git checkout -- inflection/__init__.py && git status -s",
        ".venv/bin/python -m pytest -q --lf | tail -2",
    ],
    [  # in the virtual environment
        "source .venv/bin/activate",
        "which python pytest",
        "python -c 'import inflection; print(inflection.__file__, inflection.__version__)'",
        "pip list 2>/dev/null | grep -i pytest",
        "pytest test_inflection.py::test_ordinal -q | tail -4",
        "python -m pytest --doctest-modules inflection -q",
        "cd docs && python -c \"import inflection; print(inflection.camelize('device_type'))\"",
        "cd .. && python -m py_compile inflection/__init__.py; echo $?",
        "pytest --collect-only -q | head -5",
        "deactivate; which python3",
    ],
    [  # adding a feature on a branch
        "git checkout -b add-shout",
        "cat >> inflection/__init__.py <<'EOF'\n\n\ndef shout(word: str) -> str:\n    return word.upper(\nEOF",
        "python3 -c 'import inflection'",
        "sed -i '$ s/upper($/upper()/' inflection/__init__.py && tail -3 inflection/__init__.py",
        'printf \'\\n\\ndef test_shout():\\n    assert inflection.shout("a") == "A"\\n\' >> test_inflection.py',
        ".venv/bin/pytest -k shout -v 2>&1 | grep -E 'PASS|FAIL|passed|failed'",
        "git add -u && git diff --cached --name-only",
        "git commit -qm 'Add shout' && git branch",
        "git diff main --stat",
        "git checkout main && grep -c shout inflection/__init__.py",
    ],
]

PARSE = [
    [  # finding its way around
        "ls -a",
        "head -30 pyproject.toml",
        "git ls-files | head -20",
        "grep -rn 'def findall' . --include='*.py' --exclude-dir=.venv",
        "grep -n 'class ' parse.py",
        "git grep -n 'with_pattern' -- parse.py",
        "nl -ba parse.py | sed -n '20,45p'",
        "ls tests/ && wc -l tests/*.py | tail -1",
        "git blame -s -L 1,5 parse.py",
        ".venv/bin/python -m pytest tests -q",
    ],
    [  # debugging a failure
        "sed -i 's/sign = -1/sign = 1/' parse.py",
        ".venv/bin/python -m pytest -x -q tests 2>&1 | tail -20",
        '.venv/bin/python -m pytest tests/test_parse.py -q --tb=line; echo "exit: $?"',
        "python3 -c \"import parse; print(parse.parse('{:d}', '-12'))\"",
        "grep -n -B3 -A6 'sign = 1' parse.py | head -40",
        "git diff HEAD -- parse.py",
        "git restore parse.py",
        "timeout 60 .venv/bin/python -m pytest tests -q > /tmp/out.txt 2>&1; tail -1 /tmp/out.txt",
        "cat /tmp/out.txt | head -3",
        "git status --porcelain",
    ],
    [  # patches
        "cp parse.py /tmp/parse.py.orig",
        'perl -pi -e \'s/__version__ = "1.20.2"/__version__ = "1.21.0"/\' parse.py',
        "diff /tmp/parse.py.orig parse.py",
        "git diff > /tmp/fix.patch && wc -l /tmp/fix.patch",
        "git apply -R /tmp/fix.patch && grep -n __version__ parse.py",
        "git apply --check /tmp/fix.patch && echo applies",
        "patch -p1 < /tmp/fix.patch",
        "PYTHONPATH=. python3 -c 'import parse; print(parse.__version__)'",
        "git commit -qam 'Release 1.21.0' && git tag v1.21.0 && git describe --tags",
        "git reset -q --hard HEAD~1 && git log --oneline | wc -l",
    ],
    [  # scripts and data
        "mkdir -p scripts && cat > scripts/report.py <<'EOF'\nimport json\nimport sys\n\nimport parse\n\n"
        "rows = [parse.parse('{name} {age:d}', line.strip()).named for line in sys.stdin]\n"
        "json.dump(rows, open('people.json', 'w'))\nprint(len(rows), 'rows')\nEOF",
        "printf 'ada 36\\nalan 41\\n' | .venv/bin/python scripts/report.py",
        "python3 -m json.tool people.json",
        "echo 'nobody' | .venv/bin/python scripts/report.py",
        "echo 'ada 36' | python3 scripts/report.py",
        "export PYTHONPATH=$PWD && echo 'grace 85' | python3 scripts/report.py && cat people.json",
        'for f in tests/test_search.py tests/test_findall.py; do .venv/bin/pytest -q "$f" | tail -1; done',
        "find . -name __pycache__ -not -path './.venv/*' | sort",
        "find . -name __pycache__ -not -path './.venv/*' -prune -exec rm -rf {} +",
        "git clean -fd && git status -sb",
    ],
    [  # writing a test
        "cat > tests/test_new.py <<'EOF'\nimport pytest\n\nimport parse\n\n\n"
        "@pytest.mark.parametrize('text, value', [('0x1f', 31), ('0b11', 4)])\n"
        "def test_bases(text, value):\n    assert parse.parse('{:d}', text)[0] == value\nEOF",
        ".venv/bin/pytest tests/test_new.py",
        "sed -i \"s/'0b11', 4/'0b11', 3/\" tests/test_new.py && .venv/bin/pytest tests/test_new.py -v",
        ".venv/bin/pytest tests/test_missing.py",
        "python -m pytest -q",
        ".venv/bin/python -m flake8 parse.py",
        ".venv/bin/pip show parse | head -2",
        "python3 -c \"import ast; print(sum(isinstance(n, ast.ClassDef) for n in ast.parse(open('parse.py').read()).body))\"",  # noqa: E501
        "git mv tests/test_bugs.py tests/test_regressions.py && git status -s",
        "cd tests && ../.venv/bin/python -m pytest -q test_regressions.py test_new.py",
    ],
]

EPISODES = {"inflection==0.5.1": INFLECTION, "parse==1.20.2": PARSE}
