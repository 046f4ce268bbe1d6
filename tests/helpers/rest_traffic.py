"""Seeded traffic for the servers of `rest_servers`. Each function is one episode of about `steps` requests."""

from rest_servers import GITEA_LABELS

WORDS = "amber birch cedar delta ember fjord grove heron inlet juniper kelp larch maple nettle otter pine".split()  # noqa: SIM905
STATES = ["new", "paid", "sent"]


def phrase(random, length=3):
    return " ".join(random.sample(WORDS, length))


def json_server(client, random, steps=15):
    posts = []
    for _ in range(steps):
        what = random.choice(
            ["create", "list"] + ["create", "get", "edit", "replace", "comment", "delete"] * bool(posts)
        )
        post = random.choice(posts) if posts else None
        fields = {"title": phrase(random), "userId": random.randint(1, 3), "views": random.randint(0, 900)}
        if random.random() < 0.07:
            client.request(random.choice(["GET", "DELETE"]), f"/posts/{random.randint(900, 999)}")
        elif what == "create":
            posts.append(client.post("/posts", json=fields).json()["id"])
        elif what == "list":
            paged = {"_page": random.randint(1, 2), "_limit": random.randint(2, 4)}
            query = random.choice([{}, paged, paged, {"userId": fields["userId"]}, {"_sort": "views", "_limit": 3}])
            found = client.get("/posts", params=query).json()
            posts += [each["id"] for each in found[:1] if each["id"] not in posts]
        elif what == "get":
            client.get(f"/posts/{post}")
        elif what == "edit":
            client.patch(f"/posts/{post}", json=dict([random.choice(list(fields.items()))]))
        elif what == "replace":
            client.put(f"/posts/{post}", json=fields)
        elif what == "comment":
            client.post("/comments", json={"postId": post, "text": phrase(random, 5)})
            client.get(f"/posts/{post}/comments")
        else:
            client.delete(f"/posts/{post}")
            posts.remove(post)


def kinto(client, random, steps=15, collection="orders"):
    path, orders = f"/v1/buckets/shop/collections/{collection}/records", []
    for _ in range(steps):
        what = random.choice(["create", "list"] + ["create", "get", "get", "edit", "edit", "delete"] * bool(orders))
        order = random.choice(orders) if orders else None
        fields = {"item": phrase(random, 2), "state": random.choice(STATES), "total": random.randint(1, 900)}
        if random.random() < 0.07:
            client.request(random.choice(["GET", "DELETE"]), f"{path}/order-{random.randint(1, 99)}")
        elif what == "create":
            orders.append(client.post(path, json={"data": fields}).json()["data"]["id"])
        elif what == "list":
            query = random.choice([{}, {"state": fields["state"]}, {"min_total": fields["total"]}, {"_sort": "total"}])
            response = client.get(path, params=query | random.choice([{}, {"_limit": random.randint(2, 4)}]))
            if "next-page" in response.headers and random.random() < 0.6:
                response = client.get(response.headers["next-page"])
            found = response.json()["data"]
            orders += [each["id"] for each in found[:1] if each["id"] not in orders]
        elif what == "get":
            client.get(f"{path}/{order}")
        elif what == "edit":
            client.patch(f"{path}/{order}", json={"data": dict([random.choice(list(fields.items()))])})
        else:
            client.delete(f"{path}/{order}")
            orders.remove(order)


def gitea(client, random, steps=15):
    path, issues, comments = f"/api/v1/repos/tester/{random.choice(['site', 'app'])}", [], []
    for _ in range(steps):
        choices = ["create", "list"] + ["get", "edit", "comment", "comments", "label"] * bool(issues)
        what = random.choice(choices + ["uncomment"] * bool(comments))
        issue = f"{path}/issues/{random.choice(issues)}" if issues else None
        if random.random() < 0.07:
            client.get(f"{path}/issues/{random.randint(900, 999)}")
        elif what == "create":
            body = {"title": phrase(random), "body": phrase(random, 6)}
            issues.append(client.post(f"{path}/issues", json=body).json()["number"])
        elif what == "list":
            filters = random.choice(
                [{}, {"state": "all"}, {"state": "closed"}, {"labels": random.choice(GITEA_LABELS)}]
            )
            found = client.get(
                f"{path}/issues", params={**filters, "limit": 3, "page": random.choice([1, 1, 2])}
            ).json()
            issues += [each["number"] for each in found[:1]]
        elif what == "get":
            client.get(issue)
        elif what == "edit":
            client.patch(issue, json=random.choice([{"state": "closed"}, {"state": "open"}, {"title": phrase(random)}]))
        elif what == "comment":
            comments.append(client.post(f"{issue}/comments", json={"body": phrase(random, 5)}).json()["id"])
        elif what == "comments":
            client.get(f"{issue}/comments")
        elif what == "label":
            label = random.choice(client.get(f"{path}/labels").json())
            client.post(f"{issue}/labels", json={"labels": [label["id"]]})
        else:
            client.delete(f"{path}/issues/comments/{comments.pop()}")
