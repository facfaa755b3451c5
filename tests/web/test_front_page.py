def test_it_opens_on_the_latest_sessions_of_every_device(web, group):
    page = web(group.laptop.memory).get("/").text
    assert all(title in page for title in ("quokka basket", "quokka build", "quokka pictures"))
    assert 'class="cached' in page


def test_it_is_accessible(visit, axe, group):
    assert axe(visit(group.laptop.memory)) == []
