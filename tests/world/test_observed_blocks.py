def test_an_observed_image_is_remembered_whole(store):
    blocks = [{"type": "image", "data": "AAAA", "mimeType": "image/png"}]
    sim = store.start()
    sim.observe("list", {}, "[image]", content=blocks)
    reply = sim.predict("list")
    assert (reply.source, reply.content) == ("recording", blocks)
