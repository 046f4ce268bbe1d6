"""The fixed set of everyday commands for `shell_fidelity.py`: 50 sequences of 20, of which 4 are meant to fail.

A model wrote the templates. Nothing here depends on the time, or on the order in which a disk lists a directory.
Do not tune the shell on this set: `tests/domains/terminal/shell/commands` is for that.
"""

import random
import re

WORDS = "amber birch cedar delta ember fjord grove heron iris juniper kelp lotus".split()  # noqa: SIM905
CHOICES = {
    "text": ["notes.txt", "words.txt", "docs/guide.md", "src/app.py", "logs/app.log", "config.ini", "'my file.txt'"],
    "any": ["notes.txt", "words.txt", "nums.txt", "data/people.csv", "logs/app.log", "empty.txt", "tail.txt"],
    "dir": ["src", "docs", "data", "logs", "src/lib"],
    "csv": ["data/people.csv"],
    "gone": ["missing.txt", "old/report.txt", "nothing.log", "src/absent.py"],
    "word": WORDS,
    "n": list("1234"),
    "big": ["5", "8", "12", "20"],
    "level": ["INFO", "WARN", "ERROR"],
}

# A line is one command. Within a sequence, `«name»` is drawn anew for each line, and `«new»` is a fresh name.
SINGLE = r"""
ls
ls -a «dir»
ls -A
ls -F
ls -R src
ls -1 «dir» docs
ls -d */
ls -S data
ls -r «dir»
ls *.txt
ls -l «text» | cut -d' ' -f1,5
ls -l «dir» | wc -l
ls -p | grep -v /
pwd
cat «any»
cat -n «text»
cat «any» «text»
cat -A tail.txt
cat -b docs/guide.md
head -n «n» «any»
head -«n» «text»
head -c «big» «text»
head -n -«n» «text»
head -n 1 «any» «text»
tail -n «n» «any»
tail -n +«n» «text»
tail -c «big» «text»
tail -1 «any»
wc «any»
wc -l «any» «text»
wc -w < «text»
wc -c «text»
cat «text» | wc
wc -l *.txt
sort «text»
sort -r words.txt | head -«n»
sort -n nums.txt
sort -rn nums.txt | head -n «n»
sort -u words.txt
sort -t, -k3,3n «csv»
sort -t, -k2,2 -k1,1r «csv»
sort -f «text» | uniq -i
sort words.txt | uniq -c | sort -rn | head -«n»
sort words.txt | uniq -d
uniq -c words.txt
cut -d, -f«n» «csv»
cut -d, -f1,3 «csv» | tail -n +2
cut -c1-«big» «text»
cut -d' ' -f3- logs/app.log
cut -f2 data/stock.tsv
tr a-z A-Z < «text»
tr -d aeiou < words.txt
tr -s ' ' '\n' < notes.txt | sort | uniq -c
tr '[:upper:]' '[:lower:]' < logs/app.log | head -«n»
cat «csv» | tr , '\t'
tr -cd '0-9\n' < «csv»
sed -n '«n»p' «text»
sed -n '2,«big»p' «any»
sed 's/«word»/«word»/g' notes.txt
sed '/^$/d' docs/guide.md
sed '«n»d' «text»
sed -E 's/([a-z]+),([a-z]+)/\2:\1/' «csv»
sed -n '/«level»/p' logs/app.log
sed -e 's/^/> /' -e '$s/$/ end/' «text»
sed '2i\inserted' words.txt
sed '/^\[/a # section' config.ini
sed -n '$=' «text»
sed 's/[0-9]\+/N/g' logs/app.log
sed -n '/\[server\]/,/^$/p' config.ini
awk '{print $«n»}' «text»
awk -F, 'NR>1 {s+=$3} END {print s}' «csv»
awk -F, '$3 > 40 {print $1, $2}' «csv»
awk '{print NR": "$0}' «text»
awk 'END {print NR}' «any»
awk '{s+=$1} END {printf "%.2f\n", s/NR}' nums.txt
awk -F, 'NR>1 {c[$2]++} END {for (k in c) print k, c[k]}' «csv» | sort
awk '!seen[$0]++' words.txt
awk -F'\t' -v OFS=, '{print $2, toupper($1)}' data/stock.tsv
awk '/«level»/ {n++} END {print n+0}' logs/app.log
awk 'length($0) > «big» {print substr($0, 1, 6), NF}' «text»
grep «level» logs/app.log
grep -c «level» logs/app.log
grep -in error logs/app.log
grep -v '^#' config.ini
grep -rn import src | sort
grep -rl def . | sort
grep -E 'WARN|ERROR' logs/app.log
grep -oE '[0-9]+' logs/app.log | head -«big»
grep -w port config.ini
grep -A1 -B1 ERROR logs/app.log
grep -n e words.txt notes.txt
grep -r --include='*.py' -h return . | sort
grep -q INFO logs/app.log && echo found
find . -name '*.py' | sort
find «dir» -type f | sort
find . -maxdepth 1 -type d | sort
find . -type f -empty | sort
find src -name '*.py' -exec wc -l {} \; | sort
find . -type f -size +100c | sort
find . -iname '*.MD' -o -name '*.ini' | sort
find «dir» -type f | wc -l
find . -path ./src -prune -o -name '*.txt' -print | sort
find data -type f -printf '%f %s\n' | sort
find src -type f -print0 | sort -z | xargs -0 cat
ls data | xargs -I{} echo "file: {}"
cat words.txt | xargs -n «n»
find src -name '*.py' | sort | xargs grep -n def
stat -c '%n %s %a' «text»
stat -c %F «dir» «any»
du -b «text»
du -sh «dir»
diff words.txt words.txt && echo same
diff notes.txt words.txt | head -«big»
cmp notes.txt notes.txt; echo $?
comm -12 <(sort -u words.txt) <(cut -d, -f1 «csv» | sort -u)
paste words.txt nums.txt
paste -sd, nums.txt
paste -d: - - < words.txt
join <(sort data/stock.tsv) <(sort -u words.txt)
printf '%-10s|%5d|\n' «word» «big»
printf '%s\n' «word» «word» «word» | sort
printf '%05.1f %x\n' «big».25 255
echo «word» «word»
echo -e 'a\tb\n«word»'
echo -n «word» | wc -c
echo $((«big» * «n» + 7 % 4))
echo «word»{1..«n»}.txt
seq «big»
seq -s, 2 «n» 20
seq -w 8 11
nl «text»
nl -ba docs/guide.md
rev words.txt
tac «any»
basename src/lib/util.py .py
dirname «gone»
realpath «dir»/../notes.txt
readlink -f latest.log
readlink latest.log
test -f «text» && echo yes || echo no
[ -d «gone» ] || echo absent
[[ «word» == *e* ]] && echo has || echo lacks
base64 words.txt
echo «word» | base64 | base64 -d
md5sum «any»
sha256sum «text» | cut -c1-16
for f in *.txt; do echo "$f: $(wc -l < "$f")"; done
for i in $(seq «n»); do echo "step $i"; done
while IFS=, read -r a b c; do echo "$b/$a"; done < «csv»
if grep -q «word» words.txt; then echo in; else echo out; fi
f=src/lib/util.py; echo "${f##*/} ${f%.*} ${#f} ${f/lib/LIB}"
case «word» in [a-f]*) echo early;; *) echo late;; esac
column -t -s, «csv»
fold -w «big» words.txt
expr «big» + «n»
od -c tail.txt
./run.sh «word»
"""

# A line is a story: commands, parted by ` ;; `, that build on each other.
STORIES = r"""
mkdir -p «new»/a/b ;; touch «new»/a/x «new»/y ;; find «new» | sort ;; rm -r «new»
echo «word» > «new».txt ;; echo «word» >> «new».txt ;; cat «new».txt
cp «text» «new» ;; sed -i 's/e/E/g' «new» ;; head -3 «new»
cp -r src «new» ;; echo '# x' >> «new»/app.py ;; diff -r src «new» | cat
cp words.txt «new» ;; mv «new» «dir»/ ;; find . -name «new»
ln -s notes.txt «new» ;; readlink «new» ;; wc -l «new» ;; rm «new»
cp nums.txt «new» ;; chmod 600 «new» ;; chmod g+rx «new» ;; stat -c '%a %A' «new»
printf '#!/bin/bash\necho "got $# $1"\n' > «new».sh ;; chmod +x «new».sh ;; ./«new».sh «word» b
cat > «new» <<EOF⏎home «word»⏎sum $((1 + «n»))⏎EOF ;; cat «new»
cat <<'EOF' >> «new»⏎$literal `text`⏎EOF ;; wc «new»
sort words.txt | tee «new» | head -2 ;; tail -2 «new»
tar czf «new».tgz src ;; tar tzf «new».tgz | sort ;; mkdir «new» && tar xzf «new».tgz -C «new» ;; ls «new»/src
cp logs/app.log «new» ;; gzip «new» ;; zcat «new».gz | tail -1 ;; gunzip «new».gz && ls «new»*
«new»=«word» ;; echo "${«new»^^} ${«new»:1:3}" ;; unset «new»; echo "${«new»:-none}"
export «new»=«big» ;; bash -c 'echo $«new»' ;; env | grep ^«new»=
«new»() { echo "hi $1"; } ;; «new» «word»
«new»=(«word» «word» c) ;; «new»+=(d); echo "${#«new»[@]} ${«new»[1]}"
cd «dir» && pwd && ls && cd - ;; echo $OLDPWD
mkdir «new» ;; rmdir -v «new»
touch -d '2021-03-04 05:06' «new» ;; ls -l «new» ;; stat -c %y «new»
split -l «n» words.txt «new»_ ;; ls «new»_* ;; cat «new»_* | md5sum
cp -v notes.txt «new» ;; mv -v «new» «new».bak ;; rm -v «new».bak
ls «gone» 2> «new»; echo $? ;; cat «new»
cp words.txt «new»; ln «new» «new».2 ;; echo more >> «new».2 ;; tail -1 «new»; stat -c %h «new»
md5sum notes.txt words.txt > «new» ;; md5sum -c «new»
sed '2s/.*/changed/' words.txt > «new» ;; diff -u words.txt «new» | tail -n +3
mkdir «new» && touch «new»/{a,b}.tmp «new»/c ;; find «new» -name '*.tmp' -delete ;; ls «new»
"""

FAILING = r"""
cat «gone»
cat «dir»
cat «any» «gone»
ls «gone»
ls «dir» «gone»
ls --sideways
cd «gone»
cd notes.txt
head «gone»
head -n many notes.txt
tail -n 2 «gone»
wc -l «gone»
wc «any» «gone»
sort «gone»
uniq «gone»
cut -d, «csv»
cut -f1 «gone»
tr a
sed 's/a/b/' «gone»
sed 's/a/b' notes.txt
awk '{print}' «gone»
grep zebra «any»
grep a «gone»
grep a «dir»
grep -c zebra «text»
grep -E '(a' notes.txt
find «gone»
find . -nme x
cp «gone» copy.txt
cp «dir» copy
cp notes.txt
cp notes.txt nowhere/copy.txt
cp notes.txt notes.txt
mv «gone» moved.txt
mv notes.txt nowhere/moved.txt
rm «gone»
rm «dir»
rmdir «dir»
rmdir «gone»
mkdir «dir»
mkdir nowhere/deep
mkdir
touch nowhere/file
ln -s words.txt notes.txt
ln «gone» hard
chmod 644 «gone»
chmod 999 notes.txt
stat «gone»
du «gone»
diff notes.txt «gone»
diff words.txt nums.txt
cmp notes.txt words.txt
comm words.txt «gone»
paste «gone»
join words.txt
nl «gone»
tac «gone»
rev «gone»
readlink notes.txt
realpath nowhere/file
basename
md5sum «gone»
base64 «gone»
echo '!!' | base64 -d
tar xf «gone»
gzip «gone»
seq x
echo hi > nowhere/file
echo hi > «dir»
wc -l < «gone»
tee nowhere/file < tail.txt
test -f «gone»
[ «word» -gt 1 ]
printf '%d\n' «word»
echo $((1 / 0))
«word»ify notes.txt
./notes.txt
./«word».sh
source «gone»
false
"""


def _files(chance):
    def words(count):
        return chance.choices(WORDS, k=count)

    levels = CHOICES["level"] + chance.choices(CHOICES["level"], k=6)
    people = "".join(f"{name},{town},{chance.randint(18, 70)}\n" for name, town in zip(words(6), words(6), strict=True))
    files = {
        "notes.txt": "".join(" ".join(words(chance.randint(2, 6))).capitalize() + ".\n" for _ in range(7)),
        "words.txt": "\n".join(["ember", *words(9)]) + "\n",
        "nums.txt": "".join(f"{chance.randint(-20, 300)}\n" for _ in range(8)),
        "empty.txt": "",
        "tail.txt": "a\tb \nno newline",
        "my file.txt": "a name with a space\nsecond line\n",
        ".env": "MODE=test\n",
        "config.ini": "# settings\n[server]\nhost = localhost\nport = 8080\n\n[paths]\nroot = /srv\n",
        "docs/guide.md": "# Guide\n\nRead the café's menu.\n\n- one\n- two\n",
        "src/app.py": "import sys\nfrom lib import util\n\n\ndef main():\n    return util.double(2)\n",
        "src/lib/util.py": "def double(x):\n    return 2 * x\n",
        "src/lib/__init__.py": "",
        "data/people.csv": "name,town,age\n" + people,
        "data/stock.tsv": "".join(f"{word}\t{chance.randint(1, 99)}\n" for word in chance.sample(WORDS, 5)),
        "logs/app.log": "".join(
            f"2024-05-0{day} 10:{chance.randint(10, 59)}:00 {level} {' '.join(words(2))}\n"
            for day, level in enumerate(levels, 1)
        ),
        "latest.log": {"type": "symlink", "target": "logs/app.log"},
        "run.sh": {"type": "file", "text": '#!/bin/sh\necho "running $1"\n', "mode": "755"},
    }
    return {f"/project/{path}": content for path, content in files.items()}


def _fill(template, chance, new=""):
    text = re.sub("«(\\w+)»", lambda match: new if match[1] == "new" else chance.choice(CHOICES[match[1]]), template)
    return text.replace("⏎", "\n")


def _deck(templates, chance):
    """Every template comes once before any comes again."""
    rows = templates.strip().split("\n")
    while True:
        yield from chance.sample(rows, len(rows))


def sequences():
    """Pairs of a state and the commands to run in it."""
    chance = random.Random(6)
    single, stories, failing = (_deck(templates, chance) for templates in (SINGLE, STORIES, FAILING))
    for _ in range(50):
        threads = [_fill(next(stories), chance, f"out{number}").split(" ;; ") for number in (1, 2)]
        threads += [[_fill(next(single), chance)] for _ in range(16 - sum(map(len, threads)))]
        threads += [[_fill(next(failing), chance)] for _ in range(4)]
        turns = [thread for thread in threads for _ in thread]
        chance.shuffle(turns)
        yield {"cwd": "/project", "files": _files(chance), "env": {}}, [thread.pop(0) for thread in turns]
