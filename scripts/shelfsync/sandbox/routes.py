"""The route table of the sandbox."""

from shelfsync.sandbox import admin_api, control_api, fake_openai
from shelfsync.sandbox.backend import Backend
from shelfsync.sandbox.http_server import Route, SandboxResponse

ROUTES: tuple[Route[Backend], ...] = (
    Route("graphql", "POST", r"/admin/api/[\w-]+/graphql\.json", admin_api.handle_graphql_request),
    Route(
        "token",
        "POST",
        "/admin/oauth/access_token",
        lambda backend, request: backend.tokens.handle_token_request(request),
    ),
    Route(
        "upload", "POST", "/storage/uploads", lambda backend, request: backend.files.handle_upload(request)
    ),
    Route(
        "result",
        "GET",
        r"/storage/results/[\w-]+\.jsonl",
        lambda backend, request: backend.files.handle_download(request),
    ),
    Route(
        "model",
        "POST",
        "/v1/chat/completions",
        lambda _, request: SandboxResponse.json(fake_openai.build_chat_completion(request.json())),
    ),
    Route(
        "model",
        "GET",
        "/v1/models",
        lambda *_: SandboxResponse.json({"data": [{"id": fake_openai.MODEL_NAME}]}),
    ),
    Route("control", "GET", "/sandbox/products", control_api.handle_products_request),
    Route("control", "GET", "/sandbox/stats", control_api.handle_stats_request),
    Route("control", "POST", "/sandbox/(sell|fulfil|cancel)", control_api.handle_order_request),
)
