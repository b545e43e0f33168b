"""Shipment files come from the same kinds of source as feeds, and orders use the same logins."""

import trustme

from support.routing_scenario import SHIPMENT_HEADER, list_parcels
from support.servers.file_servers import HOST, PASSWORD, USER, serve_http
from support.servers.imap_server import AUTHSERV_ID, SENDER, build_mail, serve_imap


def build_shipment_file(parcel):
    return f"{SHIPMENT_HEADER}\n1001-A;A1;1;{parcel}00;DHL;\n"


def test_shipments_from_a_command_pages_and_mail(scenario, monkeypatch):
    home = scenario.harness.home
    order = scenario.place_order(A1=5)
    scenario.route_orders()

    (home / "parcels.csv").write_text(build_shipment_file("P1"))
    scenario.write_config(shipments={"source": None, "command": '["cat", "parcels.csv"]'})
    scenario.route_orders()

    def serve_page(request):
        is_last = request.path.endswith("?2")
        content = build_shipment_file("P3" if is_last else "P2").encode()
        request.reply(200, content, {"Link": None if is_last else "<?2>; rel=next"})

    with serve_http(serve_page) as server:
        scenario.write_config(shipments={"source": f'"{server.url}"'})
        scenario.route_orders()

    authority = trustme.CA()
    authority.cert_pem.write_to_path(home / "ca.pem")
    monkeypatch.setenv("MAIL_PASSWORD", PASSWORD)
    with serve_imap(authority.issue_cert(HOST)) as server:
        attachments = {f"{parcel}.csv": build_shipment_file(parcel) for parcel in ("P4", "P5")}
        server.mails[1] = (1_700_000_000, build_mail(attachments, 1_700_000_000))
        login = {"username": f'"{USER}"', "password": '"${MAIL_PASSWORD}"', "ca_file": '"ca.pem"'}
        mail = f'{{ senders = ["{SENDER}"], authserv_id = "{AUTHSERV_ID}" }}'
        scenario.write_config(shipments={"source": f'"{server.url}"', "mail": mail, **login})
        assert "a file with 1 row and 1 notice" in scenario.harness("doctor", exit_code=None).stdout
        scenario.route_orders()
    assert list_parcels(order) == [({"A1": 1}, [f"P{number}00"]) for number in range(1, 6)]


def test_an_order_is_sent_only_with_an_oauth_token(scenario, monkeypatch):
    monkeypatch.setenv("SECRET", "c1ient-s3cret-value")
    token_statuses = [503, 200]

    def receive_post(request):
        request.rfile.read(int(request.headers["Content-Length"]))
        request.reply(token_statuses.pop(0) if "token" in request.path else 200, b'{"access_token": "t0ken"}')

    with serve_http(receive_post) as server:
        oauth = f'{{ token_url = "{server.url}/token", client_id = "shop", client_secret = "${{SECRET}}" }}'
        scenario.write_config({"destination": f'"{server.url}"', "oauth": oauth})
        scenario.place_order(A1=1)
        scenario.route_orders(exit_code=1)
        scenario.route_orders()
    order_requests = [headers for headers in server.requests if headers["Idempotency-Key"]]
    assert [headers["Authorization"] for headers in order_requests] == ["Bearer t0ken"]
