"""The options of hosted models: addresses, credentials and settings."""

import asyncio
import json
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import mfmeval
from mfmeval import CaseError, InputError, Request, StopRunError
from tests.support.entry_points import adapter
from tests.support.hosted import HELLO, clip, error, outcome, serving
from tests.support.servers import (
    AnthropicServer,
    AzureServer,
    GeminiServer,
    Http,
    OpenAIServer,
    ResponsesServer,
    VertexServer,
)
from tests.support.sums import solve, write_cases, write_sums

server = serving(OpenAIServer, ResponsesServer, AnthropicServer, GeminiServer)
chat = serving(OpenAIServer)
SCHEMA = {"type": "object", "properties": {"why": {"type": "string"}, "answer": {"enum": ["A"]}}}
STRICT = {"name": "answer", "strict": True, "schema": SCHEMA}


def quoted(value):
    return f"'{json.dumps(value)}'"


def all_that_is_stored(folder, spec):
    """The bytes of every file that a run of one case leaves."""
    mfmeval.run(write_sums(folder, 1), spec, out=folder / "run", progress=False)
    return b"".join(path.read_bytes() for path in (folder / "run").rglob("*") if path.is_file())


def test_the_key_is_sent_but_never_shown(server, monkeypatch, tmp_path):
    monkeypatch.setenv("OTHER_KEY", " sk-secret-123\n")
    failure = outcome(server, Http(401, "Bad key: sk-secret-123\x1b[2J"), api_key_env="OTHER_KEY")
    assert server.calls[0].key == "sk-secret-123"
    assert "OTHER_KEY" in str(failure) and str(failure).isprintable()
    spec = server.spec(api_key_env="OTHER_KEY")
    assert "secret" not in f"{failure} {vars(adapter(spec))}"
    stored = all_that_is_stored(tmp_path, spec)
    assert b"OTHER_KEY" in stored and b"sk-secret" not in stored


def test_a_query_in_the_address_is_sent_but_not_stored(chat, tmp_path):
    stored = all_that_is_stored(tmp_path, chat.spec(base_url=f"{chat.url}?token=hunter2"))
    assert chat.calls[0].path.endswith("/chat/completions?token=hunter2")
    assert chat.url.encode() in stored and b"hunter2" not in stored


def test_a_server_of_ones_own_needs_no_key(chat, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    assert outcome(chat, "A").text == "A"


def test_the_address_comes_from_the_sdks_own_variable(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", f"{server.url}/")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "test-key")
    assert adapter(f"{server.provider}:test").info.endpoint == server.url


@pytest.mark.parametrize(
    ("spec", "said"),
    [
        ("openai:m", "OPENAI_API_KEY"),
        ("gemini:m", "GEMINI_API_KEY"),
        ("openai:m,base_url=http://127.0.0.1:9,api_key_env=UNSET", "UNSET"),
        ("openai:m,api_key_env=sk-hunter2", "should name an environment variable"),
        ("gemini:m,api_key_env=ODD", "characters that no key has"),
        ("openai:m,base_url=localhost:8000", "should look like"),
        ("openai:m,base_url=http://127.0.0.1:port", "should look like"),
        ("openai:m,api_key_env=GOOD,timeout=0", "timeout must be above 0"),
        ("openai:m,api_key_env=GOOD,detale=low", "Did you mean 'detail'"),
        ("gemini:m,api_key_env=GOOD,thinking_budget=0,thinking_level=low", "not both"),
        ("gemini:../files,api_key_env=GOOD", "not a model's name"),
        ("anthropic:m", "ANTHROPIC_API_KEY"),
        ("anthropic:m,api_key_env=GOOD,thinking_budget=5", "at least 1024"),
        ("azure:m,api_key_env=GOOD", "AZURE_OPENAI_ENDPOINT"),
        ("azure:m,base_url=http://127.0.0.1:9", "AZURE_OPENAI_API_KEY"),
        ("vertex:m,base_url=http://127.0.0.1:9", "project="),
        ("vertex:m,base_url=http://127.0.0.1:9,project=p", "go only to Google"),
        ("vertex:m,api_key_env=GOOD,location=a.b/c", "should look like"),
        ("gemini:m,api_key_env=GOOD,fps=25", "at most 24"),
        ("openai:m,api_key_env=GOOD,top_p=2", "from 0 to 1"),
        ("openai:m,api_key_env=GOOD,stop=", "none may be empty"),
        ("openai:m,api_key_env=GOOD,stop=x,api=responses", "has no stop"),
        ("openai:m,api_key_env=GOOD,schema=missing.json", "the name of a file"),
        ('openai:m,api_key_env=GOOD,schema={"type":"thing"}', "not a JSON Schema"),
        ('openai:m,api_key_env=GOOD,extra_body={"temperature":1}', "cannot set temperature"),
        ('openai:m,api_key_env=GOOD,schema={"$schema":[]}', "not a JSON Schema"),
        ('openai:m,api_key_env=GOOD,extra_body={"top_k":NaN}', "NaN"),
        ('openai:m,api_key_env=GOOD,extra_body={"stream":true}', "cannot set stream"),
        ('openai:m,api_key_env=GOOD,top_p=0.5,extra_body={"top_p":1}', "cannot set top_p"),
        ('openai:m,api_key_env=GOOD,extra_body={"a":{"api_key":"secret"}}', "would store api_key"),
        ('gemini:m,api_key_env=GOOD,extra_body={"generation_config":{"seed":1}}', "config.seed"),
        ('openai:m,api_key_env=GOOD,headers={"X-Key":"hunter2"}', "environment variable"),
        ('openai:m,api_key_env=GOOD,headers={"X-A":"Bearer hunter2"}', "environment variable"),
        ('openai:m,api_key_env=GOOD,headers={"X-Key":"$UNSET"}', "not set"),
        ('openai:m,api_key_env=GOOD,headers={"X-Key":"$ODD"}', "no header may have"),
        ("openai:m,api_key_env=GOOD,headers=X-Key: hunter2", "a JSON object"),
    ],
)
def test_bad_options_are_refused_before_any_call(spec, said, monkeypatch, tmp_path):
    for name, value in {"OPENAI_API_KEY": " ", "GOOD": "key", "ODD": "“hunter2”"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("GEMINI_API_KEY")
    with pytest.raises(InputError, match=said) as refusal:
        mfmeval.dry_run(write_sums(tmp_path, 1), spec, out=tmp_path / "run")
    assert "hunter2" not in str(refusal.value)


def test_the_command_line_makes_its_first_call_before_it_imports_pandas(tmp_path):
    (tmp_path / "own.py").write_text(
        "import sys\nclass Own:\n"
        "    def generate(self, request): return str(int('pandas' not in sys.modules))"
    )
    command = [sys.executable, "-m", "mfmeval", "run", write_sums(tmp_path, 1), "--json"]
    subprocess.run([*command, "-m", "python:own.py:Own"], cwd=tmp_path, check=True)
    assert mfmeval.load_results(next(tmp_path.glob("runs/*")))["reply"].tolist() == ["1"]


def test_a_dry_run_imports_no_sdk(tmp_path):
    program = (
        "import sys, mfmeval; mfmeval.dry_run(sys.argv[1], sys.argv[2:]); "
        "sys.exit(bool({'openai', 'anthropic', 'google.genai', 'aiohttp'} & set(sys.modules)))"
    )
    command = [sys.executable, "-c", program, write_sums(tmp_path, 1), "openai:m", "gemini:m"]
    for provider in ("anthropic", "azure", "vertex"):
        command.append(f"{provider}:m,base_url=http://127.0.0.1:9,api_key_env=OPENAI_API_KEY")
    assert subprocess.run(command, cwd=tmp_path).returncode == 0


@pytest.fixture(autouse=True)
def no_real_account(monkeypatch):
    prefixes = ("ANTHROPIC_", "AZURE_", "CLOUDSDK_", "GOOGLE_CLOUD_", "GOOGLE_APP", "GOOGLE_VERTEX")
    for name in [name for name in os.environ if name.startswith(prefixes)]:
        monkeypatch.delenv(name)


SETTINGS = {
    OpenAIServer: {
        "top_p": 0.5,
        "stop": ["a,b", "c"],
        "response_format": {"type": "json_schema", "json_schema": STRICT},
    },
    ResponsesServer: {"top_p": 0.5, "text": {"format": {"type": "json_schema", **STRICT}}},
    AnthropicServer: {
        "top_p": 0.5,
        "stop_sequences": ["a,b", "c"],
        "output_config": {"format": {"type": "json_schema", "schema": SCHEMA}},
    },
    GeminiServer: {
        "topP": 0.5,
        "stopSequences": ["a,b", "c"],
        "responseMimeType": "application/json",
        "responseJsonSchema": SCHEMA,
    },
}


def test_settings_are_sent_in_each_apis_own_terms_and_noted(server):
    stop = {} if isinstance(server, ResponsesServer) else {"stop": quoted(["a,b", "c"])}
    is_gemini = server.provider == "gemini"
    extra = {"generation_config": {"top_k": 3}} if is_gemini else {"top_k": 3}
    reply = outcome(server, "A", top_p=0.5, schema=quoted(SCHEMA), extra_body=quoted(extra), **stop)
    (call,) = server.calls
    sent = call.body["generationConfig"] if is_gemini else call.body
    right = {**SETTINGS[type(server)], "top_k": 3}
    assert {name: sent[name] for name in right} == right
    assert call.raw.index(b"why") < call.raw.rindex(b"answer")
    assert {"top_p", "schema", *stop} < reply.notes["sent"].keys()
    assert reply.notes["sent"]["extra_body"] == extra


@pytest.mark.parametrize("name", ["top_p", "stop", "response_format", "top_k"])
def test_a_refused_setting_of_the_users_is_an_error(chat, name):
    refusal = error(400, f"Unsupported parameter: '{name}' is not supported.", param=name)
    options = {"top_p": 0.5, "stop": "x", "schema": quoted(SCHEMA), "extra_body": '{"top_k":3}'}
    failure = outcome(chat, refusal, **options)
    assert (type(failure), chat.count) == (CaseError, 1) and name in str(failure)


def test_an_identity_holds_what_can_change_a_reply_and_nothing_else(tmp_path, monkeypatch):
    def identity(options, url="https://api.openai.com/v1"):
        return adapter(f"openai:m,base_url={url},{options}").info.identity

    monkeypatch.setenv("GATE", "hunter2")
    unsaid = 'api=chat,top_p=1,stop=[],extra_body={},timeout=5,headers={"X-Key":"$GATE"}'
    assert identity(unsaid) == {"model": "m"}
    assert identity("detail=auto") == {"model": "m", "detail": "auto"}
    assert identity("top_p=1", "http://127.0.0.1:9/v1") == {"model": "m", "top_p": 1}
    assert identity("stop=END") == identity('stop=["END"]')
    (file := tmp_path / "schema.json").write_text(
        json.dumps(dict(reversed(SCHEMA.items())), indent=2)
    )
    assert identity(f"schema={file}") == identity(f"schema={quoted(SCHEMA)}")
    answer_first = {**SCHEMA, "properties": dict(reversed(SCHEMA["properties"].items()))}
    differing = ["api=responses", "top_p=0.9", "stop=END", 'extra_body={"top_k":3}', "timeout=5"]
    differing += [f"schema={file}", f"schema={quoted(answer_first)}", 'headers={"X-Route":"b"}']
    assert len({json.dumps(identity(options)) for options in differing}) == len(differing)


def test_a_secret_header_is_sent_but_never_shown(server, monkeypatch, tmp_path):
    monkeypatch.setenv("GATE", "hunter2")
    headers = quoted({"X-Gate": "Bearer ${GATE}", "X-Title": "costs $$5"})
    failure = outcome(server, Http(400, "Bad header: hunter2"), headers=headers)
    assert [server.calls[0].headers[name] for name in ("X-Gate", "X-Title")] == [
        "Bearer hunter2",
        "costs $5",
    ]
    assert "Bad header: ***" in str(failure)
    assert b"hunter2" not in all_that_is_stored(tmp_path, server.spec(headers=headers))


def test_a_header_can_stand_in_for_the_key(chat, monkeypatch):
    monkeypatch.setenv("GATE", "hunter2")
    outcome(chat, "A", headers='{"authorization":"Basic $GATE"}')
    assert chat.calls[0].headers.getall("Authorization") == ["Basic hunter2"]


@pytest.mark.parametrize("variable", ["AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"])
def test_azure_takes_a_key_or_a_token(variable, monkeypatch, tmp_path):
    with AzureServer(solve) as server:
        monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", server.url.removesuffix("openai/v1"))
        monkeypatch.setenv(variable, "azure-secret")
        spec = "azure:mine,price_as=gpt-6-luna"
        run = mfmeval.run(write_sums(tmp_path, 2), spec, out=tmp_path / "run", progress=False)
    assert list(run.results["score"]) == [0, 1]
    assert {(c.path, c.key, c.model) for c in server.calls} == {
        ("/openai/v1/chat/completions", "azure-secret", "mine")
    }
    assert (adapter(spec).info.price_list, adapter(spec).info.endpoint) == (
        ("azure", "gpt-6-luna"),
        server.url,
    )


def test_vertex_takes_a_token_or_a_key_and_sends_clips_inline(monkeypatch):
    monkeypatch.setenv("CLOUDSDK_AUTH_ACCESS_TOKEN", "token")
    with VertexServer() as server:
        reply = outcome(server, "A", Request.user(clip(duration=2)))
        server.options = ()
        outcome(server, "A", project="p", location="europe-west4")
    by_key, by_token = server.calls
    assert (by_key.key, by_key.images, reply.notes["fps"]) == ("test-key", [b"a" * 1000], 4)
    assert by_token.headers["Authorization"] == "Bearer token"
    assert "/projects/p/locations/europe-west4/publishers/google/models/test" in by_token.path
    model = adapter("vertex:gemini-3.8-flash,project=p,location=europe-west4")
    assert model.info.endpoint == "https://europe-west4-aiplatform.googleapis.com"
    assert (model.info.price_list, model.batches) == (("google", "gemini-3.8-flash"), None)


def test_vertex_stops_when_googles_credentials_cannot_be_read(monkeypatch, tmp_path):
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "missing.json"))
    with VertexServer() as server:
        server.options = ()
        failure = outcome(server, "A", project="p")
    assert type(failure) is StopRunError and "missing.json" in str(failure) and not server.calls


def test_a_known_address_has_its_own_prices():
    model = adapter("openai:google/gemini-3.8-flash,base_url=https://openrouter.ai/api/v1")
    assert model.info.price_list == ("openrouter", "google/gemini-3.8-flash")


def test_the_contributors_openai_style_provider_works(chat, monkeypatch, tmp_path):
    page = (Path(__file__).parents[2] / "CONTRIBUTING.md").read_text()
    (example,) = re.findall(r"```python\n(from mfmeval.models.openai .*?)```", page, re.DOTALL)
    (module := tmp_path / "groq.py").write_text(example)
    provider = runpy.run_path(str(module))["Groq"]
    monkeypatch.delenv("GROQ_API_KEY", raising=False)
    with pytest.raises(InputError, match=r"groq:m: there is no key.*GROQ_API_KEY"):
        provider("m")
    monkeypatch.setenv("GROQ_API_KEY", "groq-key")
    monkeypatch.setenv("GROQ_BASE_URL", chat.url)
    model = provider("m", top_p=0.5)
    with asyncio.Runner() as runner:
        assert runner.run(model.generate(HELLO)).text == "A"
        runner.run(model.aclose())
    assert (chat.calls[0].key, chat.calls[0].body["top_p"]) == ("groq-key", 0.5)
    assert model.info.price_list == ("groq", "m")


def test_a_reply_in_a_schemas_form_is_scored(chat, tmp_path):
    chat.handler = json.dumps({"why": "Not B, which is too small.", "answer": "A"})
    suite = write_cases(tmp_path, [{"question": "Which?", "choices": ["x", "y"], "answer": "A"}])
    run = mfmeval.run(suite, chat.spec(schema=quoted(SCHEMA)), out=tmp_path / "run", progress=False)
    assert list(run.results["score"]) == [1]


def test_a_password_in_the_address_is_sent_and_never_stored(server, tmp_path):
    url = server.url.replace("://", "://me:se%40cret@")
    run = mfmeval.run(write_sums(tmp_path, 1), server.spec(base_url=url), out=tmp_path / "run")
    sent = {name.lower(): value for name, value in server.calls[0].headers.items()}
    assert run.complete and sent["authorization"] == "Basic bWU6c2VAY3JldA=="
    assert b"cret" not in (run.path / "run.db").read_bytes().replace(b"secret", b"")
