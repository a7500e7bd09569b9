"""A FastMCP server with OAuth, at which each person signs in by typing a name: `hosted.py http` or `sse`."""

import secrets
import socket
import sys

import uvicorn
from fastmcp import FastMCP
from fastmcp.server.auth.auth import ClientRegistrationOptions, RevocationOptions
from fastmcp.server.auth.providers.in_memory import InMemoryOAuthProvider
from fastmcp.server.dependencies import get_access_token
from mcp.server.auth.provider import AuthorizationCode, AuthorizationParams, RefreshToken
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response

listener = socket.create_server(("127.0.0.1", 0))
origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
# The name behind each code and token.
accounts: dict[str, str] = {}
waiting: dict[str, tuple[OAuthClientInformationFull, AuthorizationParams]] = {}


class Provider(InMemoryOAuthProvider):
    """FastMCP's provider, with a sign-in page in front of it."""

    async def authorize(
        self, client: OAuthClientInformationFull, params: AuthorizationParams
    ) -> str:
        ticket = secrets.token_urlsafe()
        waiting[ticket] = (client, params)
        return f"{origin}/login/{ticket}"

    async def signed_in(self, ticket: str, name: str) -> str:
        back = await super().authorize(*waiting.pop(ticket))
        accounts[next(reversed(self.auth_codes))] = name
        return back

    async def exchange_authorization_code(
        self, client: OAuthClientInformationFull, authorization_code: AuthorizationCode
    ) -> OAuthToken:
        tokens = await super().exchange_authorization_code(client, authorization_code)
        return inherit(tokens, authorization_code.code)

    async def exchange_refresh_token(
        self, client: OAuthClientInformationFull, refresh_token: RefreshToken, scopes: list[str]
    ) -> OAuthToken:
        tokens = await super().exchange_refresh_token(client, refresh_token, scopes)
        return inherit(tokens, refresh_token.token)


def inherit(tokens: OAuthToken, earlier: str) -> OAuthToken:
    accounts[tokens.access_token] = accounts[str(tokens.refresh_token)] = accounts[earlier]
    return tokens


provider = Provider(
    base_url=origin,
    client_registration_options=ClientRegistrationOptions(enabled=True, valid_scopes=["notes"]),
    revocation_options=RevocationOptions(enabled=True),
    required_scopes=["notes"],
)
server = FastMCP("notes", auth=provider)


@server.tool
def whoami() -> str:
    """Names the account that is calling."""
    token = get_access_token()
    return accounts[token.token] if token else "nobody"


@server.custom_route("/login/{ticket}", methods=["GET", "POST"])
async def login(request: Request) -> Response:
    if request.method == "GET":
        return HTMLResponse(
            '<form method="post"><input name="name"><button>Authorize</button></form>'
        )
    name = str((await request.form())["name"])
    return RedirectResponse(await provider.signed_in(request.path_params["ticket"], name), 303)


@server.custom_route("/test/end-access-tokens", methods=["POST"])
async def end_access_tokens(_: Request) -> Response:
    """Also says whose refresh tokens still work."""
    provider.access_tokens.clear()
    return JSONResponse(sorted(accounts[token] for token in provider.refresh_tokens))


app = server.http_app(transport="sse" if sys.argv[1] == "sse" else "http")
print(f"listening at {origin}", flush=True)
uvicorn.Server(uvicorn.Config(app)).run(sockets=[listener])
