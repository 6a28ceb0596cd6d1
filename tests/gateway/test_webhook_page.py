def test_a_paused_webhook_offers_to_resume_in_place_of_a_test_that_it_would_refuse(service):
    made = service.api.post("/v1/projects/default/webhooks", json={"url": "https://erp.example.com/kenpin"})
    path = f"/webhooks/{made.json()['id']}"
    for paused in (True, False):
        service.api.patch(f"/v1{path}", json={"paused": paused}).raise_for_status()
        page = service.api.get(path).text
        assert ("Resume sending</button>" in page, "Send a test event</button>" in page) == (paused, not paused)
