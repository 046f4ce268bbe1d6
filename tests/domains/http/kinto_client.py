"""A user's program on Kinto's official client. It prints what it saw, without ids and times."""

import json
import sys

import kinto_http

url, user, password = sys.argv[1:]
client = kinto_http.Client(server_url=f"{url}/v1", auth=(user, password), bucket="shop", collection="official")
made = [
    client.create_record(data={"item": f"odd thing {n}", "state": "paid", "total": 1000 + n})["data"] for n in range(5)
]
client.patch_record(id=made[0]["id"], data={"total": 2000})
client.delete_record(id=made[1]["id"])
try:
    client.get_record(id=made[1]["id"])
except kinto_http.KintoException as error:
    gone = error.response.status_code
pages = client.get_paginated_records(min_total=1000, _sort="total", _limit=3)
seen = {
    "read": client.get_record(id=made[0]["id"])["data"]["total"],
    "gone": gone,
    "pages": [[record["total"] for record in page["data"]] for page in pages],
}
print(json.dumps(seen))
