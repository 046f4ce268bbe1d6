mkdir -p lib/deep/er etc void .git/refs 'two words'
printf 'pear 3\napple 10\nFig 2\napple 10\nbanana 7\n\ncherry -1\n' > fruit
printf 'id,name,score\n1,Ann,91.5\n2,Bo,7\n3,"Cy, jr",68\n4,Di,\n' > t.csv
printf 'one\ntwo\nthree\nfour\nfive\nsix\nseven\neight\nnine\nten\neleven\ntwelve\n' > n.txt
printf 'int main() {\n\treturn 0; /* TODO */\n}\n' > lib/m.c
printf 'héllo wörld\r\nend' > u.txt
printf '{"a": [1, 2, {"b": null}], "name": "x y", "n": 1.5}\n' > j.json
printf 'k1 a\nk2 b\nk4 d\n' > left; printf 'k1 A\nk3 C\nk4 D\nk4 E\n' > right
printf '\x00\x01\xff\xfebin\n' > blob
echo deep > lib/deep/er/z.h; echo key=value > etc/a.conf; : > zero; echo x > 'two words/a b'; echo h > .hid
ln -s lib/deep dl; ln -s fruit fl; ln -s nowhere broken
printf '#!/bin/bash\nset -e\necho "$0:$#:$*"\ncat nope\necho unreached\n' > s.sh; chmod 755 s.sh
touch -d '2020-01-02 03:04:05' fruit t.csv lib/m.c; touch -d 2019-06-07 n.txt
