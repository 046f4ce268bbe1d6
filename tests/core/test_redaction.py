import json

import pytest

from simlayer.core.redaction import Placeholders, Redactor, placeholder, secret_headers, secret_variables

# Put together here, so that secret scanners leave this file alone.
FILLER = "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
KEY = "-----BEGIN " + f"RSA PRIVATE KEY-----\n{FILLER}\n{FILLER}==\n-----END RSA PRIVATE KEY-----"
SHAPED = [
    *(prefix + FILLER for prefix in ("sk-", "sk-ant-api03-", "ghp_", "github_pat_", "glpat-", "xoxb-", "hf_", "npm_")),
    "sk_live_" + FILLER,
    "AKIA" + "ABCDEFGH23456789",
    "AIza" + FILLER[:35],
    f"eyJ{FILLER}.eyJ{FILLER}.{FILLER}",
    KEY,
]
LABELLED = [
    ("DB_PASSWORD={}\nPORT=1", "swordfish"),
    ('{{"api_key": "{}", "a": 1}}', "open sesame"),
    ('{{"body": "{{\\"password\\": \\"{}\\"}}"}}', "hunter2"),
    ("password = '{}'", "letmein"),
    ("client_secret: {}", "q8r7s6t5"),
    ("https://example.com/?access_token={}&page=2", "abc123def456"),
    ("postgres://app:{}@db/app", "postgres"),
    ("curl -H 'Authorization: Bearer {}'", "abc123def456ghi"),
    ("Authorization: Basic {}", "YWRhOmxvdmVsYWNl"),
    ("DB_PASS={}", "swordfish"),
    ("export MAILER_PASS={}\nPORT=1", "a(b)&c;1"),
    ("SENDGRID_KEY={}", "made-up-value"),
    ("SECRET_KEY_BASE={}", "0f" * 32),
    ("OPENAI_API_KEY_PROD={}", "made-up-value"),
    ("Server=db;Uid=ada;Pwd={};Encrypt=yes", "swordfish"),
    ("AccountName=shop;AccountKey={};EndpointSuffix=example.net", "bWFkZSB1cCBrZXk+/w=="),
    ("[default]\naws_secret_access_key = {}\n", "wQalrXUtnFEMIKMDENGbPxRfiCYzzzzzzzzzzzzz"),
    ("aws configure; aws_secret_access_key={} aws s3 ls", "onlysmalllettersinthisoneonlysmallletter"),
    ("database:\n  password: {}\n  port: 1", "swordfish"),
    ("spring.datasource.password={}", "swordfish"),
    ("**Password:** {}", "hunter22"),
    ("password: str = '{}'", "letmein"),
    ("os.environ['STRIPE_KEY'] = '{}'", "aB3dE5fG7hJ9kL1mN"),
    ("psql --password {} -h db", "swordfish"),
    ("tool --api-key '{}' run", "open sesame"),
    ("tool --password={} run", "swordfish"),
    ('{{"args": ["--token", "{}"]}}', "abc123def456"),
    ("curl -sS -u ada:{} https://example.com", "swordfish"),
    ("curl https://example.com --user 'ada:{}'", "open sesame"),
    ("mysql -u root -p{} shop", "swordfish"),
    ("CREATE USER ada IDENTIFIED BY '{}';", "swordfish"),
    ("machine example.com login ada password {}", "swordfish"),
    ("<server><password>{}</password></server>", "swordfish"),
    ('<wsse:Password Type="text">{}</wsse:Password>', "swordfish"),
    ('<add key="DbPassword" value="{}"/>', "swordfish"),
    ('[{{"name": "DB_PASSWORD", "value": "{}"}}, {{"name": "PORT", "value": "5432"}}]', "swordfish"),
    ('{{"value": "{}", "name": "DB_PASSWORD"}}', "swordfish"),
    ("env:\n- name: DB_PASSWORD\n  value: {}\n- name: PORT\n  value: '5432'", "swordfish"),
    ("    client-key-data: {}", "bWFkZSB1cCBrZXk4OTAxMjM0NTY3ODkw"),
    ("post to https://hooks.slack.com/services/{} now", "T000/B000/XXXXXXXXXXXXXXXXXXXXXXXX"),
    ("https://discord.com/api/webhooks/1234567890/{}", "made-up_token"),
    ("https://chat.example.com/hooks/{}", "x9y8z7w6v5u4t3s2r1q0pp"),
    ("curl 'http://example.com/?a=1&b=2' -H 'Accept: a; q=1' -u ada:{}", "swordfish"),
    ("tool --password \\\n  {}", "Zq8vLm42"),
    ("tool --password {}", "SUNSHINE"),
    ("docker run -e DB_PASS={} app", "Tr0ub4dor(3x"),
    ("db:\n  password: {}\n", "Tr0ub4dor&3x"),
    ("  POSTGRES_PASSWORD: {}\n", "my_dog_rex"),
    ("Server=db;Password={};", "Blue.Sky"),
    ("Server=db;Pwd={{{}}};", "ab;cd12"),
    ("postgres://app:{}@db/app", "ab$cd12"),
    ("ENV DB_PASSWORD {}", "swordfish"),
    ("os.getenv('DB_PASSWORD', '{}')", "swordfish"),
    ("DB_PW=${{DB_PASSWORD:-{}}}", "swordfish"),
    ("Your new API key is {}", "kXbWqPzRtYmNcVaLsDfGhJuE"),
    ("Authorization: Token {}", "9f86d081884c7d65"),
    ("Cookie: theme=dark; sessionid={}", "9f86d081884c7d65"),
    ("user,password,age\nada,{},36\n", "swordfish"),
    ("| user | password |\n|---|---|\n| ada | {} |", "swordfish"),
    ("INSERT INTO users (name, password) VALUES ('a, b', '{}');", "swordfish"),
    ("kind: Secret\ndata:\n  stripe: {}\n---\nkind: ConfigMap\ndata:\n  colour: green\n", "c3dvcmRmaXNo"),
    ("user[password]={}&user[name]=ada", "MadeUp71x"),
    ("user%5Bpassword%5D={}&user%5Bname%5D=ada", "MadeUp71x"),
    ("https://example.com/in?next=%2Fcb%3Faccess_token%3D{}%26page%3D2", "MadeUp73x"),
    ("https://example.com/in?next=%252Fcb%253Faccess_token%253D{}", "MadeUp73x"),
]


def test_a_placeholder_from_before_there_were_keys_still_matches_its_secret_alone():
    placeholders = Placeholders({"password": "REDACTED_4a1f7045fd8d"})
    assert placeholders.hide(["abcd1234efgh", "abcd1234efgi"]) == ["REDACTED_4a1f7045fd8d", "abcd1234efgi"]


@pytest.mark.parametrize(("template", "secret"), [("use {} now", secret) for secret in SHAPED] + LABELLED)
def test_a_secret_is_replaced_and_an_agent_that_sends_it_matches_the_recording(template, secret):
    sent = {"text": [template.format(secret)]}
    recorded = Redactor().redact(sent)
    assert recorded == {"text": [template.format(placeholder(secret))]}
    assert Redactor().redact(recorded) == recorded
    if "\n" not in secret:
        assert json.loads(Redactor().redact(json.dumps(sent))) == recorded
    assert Placeholders(recorded).hide(sent) == recorded == Placeholders(recorded).hide(recorded)


@pytest.mark.parametrize(
    "value",
    [
        {"max_tokens": 100, "nextPageToken": "abc123def456", "token": "ETH", "key": "user:12345", "passed": "yes!"},
        {"password": {"type": "string"}, "api_key": "${API_KEY}", "secret": ""},
        "password = get_password()\ntoken: string\nself.api_key = api_key\nsecret = secrets[0]",
        "the bearer of bad news; a task-oriented-risk-assessment-for-2024; sk-learn-is-a-library-for-python",
        "https://example.com:8080/a@b and git@example.com:a/b.git",
        {"key": "a1B2c3D4e5F6g7H8i9J0", "value": "x9y8z7w6v5u4t3s2", "sort_key": "a1B2c3D4e5F6g7H8i9J0"},
        {"issueKey": "PROJ-1234", "account_key": "ACC-1001", "boarding_pass": "BP123456", "bypass": "always-1"},
        {"name": "colour", "value": "swordfish", "errors": {"password": "This field is required."}},
        {"/etc/passwd": "root:x:0:0:root:/root:/bin/bash\n", "pwd": "/home/ada", "PWD": "C:\\Users\\ada"},
        "PWD=/home/ada\nCACHE_KEY=users-by-name\nPRIMARY_KEY=order_id\nPASSWORD_FILE=/run/db\nDB_PASS=$OTHER",
        "--- PASS: TestOrders1 (0.00s)\nFAIL_TO_PASS=test_a1\nkey=user:12345",
        "usage: tool [--password PASSWORD] [--token TOKEN]\nuse the --password option; docker run -u 1000:1000 app",
        "def login(password: SecretStr):\n    connect(user=user, password=password)\n    password = candidate\n",
        "STORAGE_KEY = 'app-settings'\nclient = Client(\n    api_key=args.api_key\n)",
        "https://github.com/a/react-hooks/commit/0123456789abcdef0123456789abcdef01234567 is 100%25 done",
        {"service_key": "billing-api", "authorization": "AUTH-2024-00017", "reset_password": "Reset your password"},
        {"key": "cookie", "value": "chocolate-chip", "fields": ["password", "email"], "token": "internationalization"},
        "def ok(form):\n    password = form.password1\n    secret_key = settings.KEY_V2\n    f(token=oauth2_token)",
        "find /var/lib/mysql -name a -print; open http://localhost:3000?email=ada@example.com",
        "name, password, age\nare, asked, for",
        {"type": "image", "mimeType": "image/png", "data": "AAAA/" + "AKIA" + "ABCDEFGH23456789/AAA"},
    ],
)
def test_what_is_no_secret_stays(value):
    assert Redactor().redact(value) == value


def test_a_password_is_hidden_where_it_comes_back_without_its_label():
    redactor, secret = Redactor(), 'hun"ter2'
    mark = placeholder(secret)
    step = {"observation": f"Welcome, {secret}!", "arguments": {"password": secret}}
    assert redactor.redact(step) == {"observation": f"Welcome, {mark}!", "arguments": {"password": mark}}
    assert redactor.redact({secret: json.dumps([secret])}) == {mark: json.dumps([mark])}
    assert step["arguments"]["password"] == secret


def test_text_and_structured_content_stay_in_step():
    structured = {"key": KEY, "password": "a\\b c", "lines": f"first\nsk-{FILLER}"}
    clean = Redactor().redact([json.dumps(structured), structured])
    assert json.loads(clean[0]) == clean[1] != structured
    assert FILLER not in clean[0]


def test_secrets_that_only_the_recorder_knew_still_match_at_replay():
    sent = {"command": "login --as ada plainlookingword", "note": "case=ACME-123456."}
    recorded = Redactor(["plainlookingword"], [r"ACME-\d+"], detect=False).redact(sent)
    assert json.dumps(recorded).count("REDACTED_") == 2
    assert Placeholders(recorded).hide(sent) == recorded


def test_a_secret_that_was_never_recorded_is_not_taken_for_one_that_was():
    recorded = Redactor().redact({"password": "right-one-1"})
    assert Placeholders(recorded).hide({"password": "wrong-one-2"}) == {"password": "wrong-one-2"}


def test_credentials_are_told_from_settings_by_their_names():
    variables = {"GITHUB_TOKEN": "abc123def", "SSH_AUTH_SOCK": "/tmp/agent.1", "USE_AUTH": "true", "PATH": "a1:b2:c3"}
    assert secret_variables(variables) == ["abc123def"]
    headers = [("Authorization", "Bearer abcdefg"), ("X-Api-Key", "hijklmn"), ("Accept", "application/json")]
    assert secret_headers([*headers, ("Cookie", "theme=dark; id=0123456789ab")]) == [
        "abcdefg",
        "hijklmn",
        "0123456789ab",
    ]


def test_a_short_password_of_letters_is_hidden_in_the_reply_unless_it_could_be_a_word():
    step = {"arguments": {"password": "xKqPmwRt"}, "observation": "welcome xKqPmwRt"}
    assert Redactor().redact(step)["observation"] == f"welcome {placeholder('xKqPmwRt')}"
    step = {"arguments": {"password": "Postgres"}, "observation": "Postgres is up"}
    assert Redactor().redact(step)["observation"] == "Postgres is up"


@pytest.mark.parametrize(
    "shape",
    [
        lambda secret: {"env": [{"name": "DB_PASSWORD", "value": secret}]},
        lambda secret: {"args": ["--password", secret, "--verbose"]},
        lambda secret: ["curl", "-u", f"ada:{secret}"],
        lambda secret: {"password": {"value": secret}},
        lambda secret: {"columns": ["user", "password"], "rows": [["ada", secret]]},
        lambda secret: {"element": "Password textbox", "ref": "e2", "text": secret},
        lambda secret: [{"op": "add", "path": "/env/DB_PASS", "value": secret}],
    ],
)
def test_a_name_labels_the_value_that_stands_beside_it(shape):
    assert Redactor().redact(shape("swordfish")) == shape(placeholder("swordfish"))


def test_a_password_that_is_a_number_is_hidden_and_json_stays_valid():
    data, hidden = {"password": 482913, "order": 14829130}, {"password": placeholder("482913"), "order": 14829130}
    assert '"cents": 482913}' in Redactor().redact([data, '{"cents": 482913}'])[1]
    cleaned = Redactor().redact([data, json.dumps(data), "code 482913 accepted"])
    assert [cleaned[0], json.loads(cleaned[1])] == [hidden, hidden]
    assert cleaned[2] == f"code {hidden['password']} accepted"
    assert Placeholders(cleaned).hide(data) == hidden


@pytest.mark.parametrize(
    "spelling",
    ["M%C3%A4de%2Bup%2F7%40x%20%26", "M%c3%a4de%2bup/7%40x%20%26", "M%25C3%25A4de%252Bup%252F7%2540x%2520%2526"],
)
def test_a_known_secret_is_hidden_however_it_is_percent_encoded(spelling):
    secret = "M\u00e4de+up/7@x &"
    cleaned = Redactor([secret], detect=False).redact(f"/home?q=%E2%82%AC&p={spelling}&next=%2F")
    assert cleaned == f"/home?q=%E2%82%AC&p={placeholder(secret)}&next=%2F"


def test_a_password_that_is_a_word_is_hidden_where_a_sentence_calls_it_one():
    step = {"arguments": {"password": "postgres"}, "observation": "The password is now postgres. postgres restarts."}
    expected = f"The password is now {placeholder('postgres')}. postgres restarts."
    assert Redactor().redact(step)["observation"] == expected


def test_numbered_lines_of_code_are_no_table_of_passwords():
    listing = '235\t    if am == "AM":\n236\t        pass\n237\t    elif am == "PM":\n238\t        tz = groups[tz]\n'
    assert Redactor().redact(listing) == listing
