import hashlib
import json

import pytest

from simlayer.core.redaction import Redactor, is_credential_parameter, placeholder

KEY = hashlib.sha256(b"made up").hexdigest()


@pytest.mark.parametrize(
    ("tool", "beside", "is_hidden"),
    [
        ("POST /keys", {}, True),
        ("create_api_key", {}, True),
        ("GET /me", {"scopes": ["read"]}, True),
        ("show", {"actions": ["search"], "expiresAt": None}, True),
        ("GET /keys", {"value": "blue"}, False),
        ("list_objects", {"acl": "private", "size": 3}, False),
        ("GET /commits", {"name": "Fix the keys"}, False),
    ],
)
def test_a_random_key_is_hidden_where_it_is_a_credential(tool, beside, is_hidden):
    step = {"tool": tool, "arguments": {}, "observation": json.dumps({"results": [{"key": KEY, **beside}]})}
    (shown,) = json.loads(Redactor().redact([step])[0]["observation"])["results"]
    assert shown == {"key": placeholder(KEY) if is_hidden else KEY, **beside}


def test_key_and_auth_in_a_query_are_credentials_only_if_they_look_so():
    for name in ("key", "auth"):
        assert is_credential_parameter(name, "madeUpQ3abcdef") and is_credential_parameter(name, KEY)
        assert not any(is_credential_parameter(name, word) for word in ("colour", "oauth2", "client_credentials"))
    assert not any(is_credential_parameter("key", word) for word in ("userProfile12", "user:17:name", "PROJ-1204"))
