"""The official client against `pagu serve`."""

import json

import openai
import pagu
import pytest
from pydantic import BaseModel

HELLO = [{"role": "user", "content": "Hello"}]


def client_of(server):
    return openai.OpenAI(base_url=f"{server.url}/v1", api_key=server.token)


@pytest.fixture
def client():
    pagu.hatch("Coral")
    with pagu.Server() as server:
        yield client_of(server)


def test_a_task_hears_the_whole_conversation(model, client):
    assert [it.id for it in client.models.list()] == ["pagu", "research", "crab/coral"]
    assert client.models.retrieve("crab/coral").id == "crab/coral"
    messages = [{"role": "system", "content": "Be a pirate."}, *HELLO, {"role": "assistant", "content": "Arr."}]
    messages += [{"role": "user", "content": [{"type": "text", "text": "Six times seven?"}]}]
    model.script = [("math", {"expression": "6*7"}), "It is 42. END"]
    answer = client.chat.completions.create(model="pagu", messages=messages, stop=" END", top_p=0.5, max_tokens=77)
    assert (answer.choices[0].message.content, answer.choices[0].finish_reason) == ("It is 42.", "stop")
    assert (answer.usage.prompt_tokens, answer.usage.total_tokens) == (200, 220)
    system, *rest = model.requests[0]["messages"]
    assert "Be a pirate." in system["content"] and [it["content"] for it in rest] == [
        "Hello",
        "Arr.",
        "Six times seven?",
    ]

    class Sum(BaseModel):
        total: int

    model.script = ['```json\n{"total": 42}\n```']
    answer = client.chat.completions.parse(model="pagu", messages=HELLO, response_format=Sum)
    assert answer.choices[0].message.parsed == Sum(total=42) and "total" in json.dumps(model.requests[-1]["messages"])


@pytest.mark.parametrize("name", ["pagu", "crab/coral"])
def test_a_stream_adds_up_to_the_answer(model, client, name):
    for _ in range(2):
        model.script = [("ls", {"path": "."}), "Low at six."]
        with client.chat.completions.stream(
            model=name, messages=HELLO, stream_options={"include_usage": True}
        ) as stream:
            answer = stream.get_final_completion()
        assert (answer.choices[0].message.content, answer.choices[0].finish_reason) == ("Low at six.", "stop")
        assert answer.usage.total_tokens == 220


def test_research_answers_with_its_report():
    with pagu.Server(provider="none") as server:
        question = [{"role": "user", "content": "How many high tides has Oslo in a day?"}]
        chunks = client_of(server).chat.completions.create(model="research", messages=question, stream=True)
        assert "two high tides" in "".join(chunk.choices[0].delta.content or "" for chunk in chunks)


@pytest.mark.parametrize("stream", [False, True])
def test_errors_have_openais_shape_and_nothing_is_tried_twice(model, client, stream):
    def create(client=client, **fields):
        return list(client.chat.completions.create(**{"model": "pagu", "messages": HELLO, "stream": stream} | fields))

    tools = [{"type": "function", "function": {"name": "mine"}}]
    for kind, code, fields in [
        (openai.AuthenticationError, "invalid_api_key", {"client": client.with_options(api_key="wrong")}),
        (openai.NotFoundError, "model_not_found", {"model": "crab/nobody"}),
        (openai.BadRequestError, None, {"messages": []}),
        (openai.BadRequestError, None, {"tools": tools}),
    ]:
        with pytest.raises(kind) as refusal:
            create(**fields)
        assert refusal.value.code == code and refusal.value.body["message"]
    model.script = [("ls", {"path": "."}), 401]
    with pytest.raises(openai.APIError, match="the key is wrong"):
        create()
    assert len(model.requests) == 2


def test_a_spent_cap_is_a_quota():
    with pagu.Server(usd_per_day=0.0001, price_input=100, price_output=100) as server:
        with pytest.raises(openai.RateLimitError) as refusal:
            client_of(server).chat.completions.create(model="pagu", messages=HELLO)
        assert refusal.value.code == "insufficient_quota"
