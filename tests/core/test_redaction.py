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
]


def test_placeholders_never_change():
    """Recordings made by an earlier release replay only while this holds."""
    assert placeholder("abcd1234efgh") == "REDACTED_4a1f7045fd8d"


@pytest.mark.parametrize(("template", "secret"), [("use {} now", secret) for secret in SHAPED] + LABELLED)
def test_a_secret_is_replaced_and_an_agent_that_sends_it_matches_the_recording(template, secret):
    sent = {"text": [template.format(secret)]}
    recorded = Redactor().redact(sent)
    assert recorded == {"text": [template.format(placeholder(secret))]}
    assert Redactor().redact(recorded) == recorded
    assert Placeholders(recorded).hide(sent) == recorded == Placeholders(recorded).hide(recorded)


@pytest.mark.parametrize(
    "value",
    [
        {"max_tokens": 100, "nextPageToken": "abc123def456", "token": "ETH", "key": "user:12345", "passed": "yes!"},
        {"password": {"type": "string"}, "api_key": "${API_KEY}", "secret": ""},
        "password = get_password()\ntoken: string\nself.api_key = api_key\nsecret = secrets[0]",
        "the bearer of bad news; a task-oriented-risk-assessment-for-2024; sk-learn-is-a-library-for-python",
        "https://example.com:8080/a@b and git@example.com:a/b.git",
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
