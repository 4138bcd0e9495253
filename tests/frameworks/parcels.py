"""A scripted parcel-service model, in OpenAI's Chat Completions and Responses APIs."""

import json
import re

from tests.endpoint import Raw, fails

MODEL = "gpt-4o-mini"
INPUT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS = 2000, 1024, 20


def parcel_model(request):
    """Call a tool for a parcel's number, and then repeat what the tool said."""
    responses = request.path.endswith("/responses")
    items = request.body["input" if responses else "messages"]
    last = {"content": items} if isinstance(items, str) else items[-1]
    said = json.dumps(last.get("content", last.get("output")), ensure_ascii=False)
    text, call = None, None
    if "Is this polite" in json.dumps(request.body):
        text = "Polite."
    elif last.get("role") == "tool" or last.get("type") == "function_call_output":
        text = "It is in the Leeds depot." if "Leeds" in said else "I could not look."
    elif "Crash" in said:
        return fails(400, "The prompt was refused.")
    else:
        call = "refund" if "Refund" in said else "track", json.dumps({"n": int(re.findall(r"\d+", said)[-1])})
    reply = (response if responses else completion)(text, call, f"call_{len(items)}")
    return Raw(json.dumps(reply | {"id": f"reply_{len(items)}", "model": MODEL}))


def completion(text, call, call_id):
    message = {"role": "assistant", "content": text}
    if call:
        function = {"name": call[0], "arguments": call[1]}
        message["tool_calls"] = [{"id": call_id, "type": "function", "function": function}]
    usage = {
        "prompt_tokens": INPUT_TOKENS,
        "prompt_tokens_details": {"cached_tokens": CACHED_TOKENS},
        "completion_tokens": OUTPUT_TOKENS,
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
    }
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if call else "stop"}
    return {"object": "chat.completion", "created": 1, "choices": [choice], "usage": usage}


def response(text, call, call_id):
    if call:
        item = {"type": "function_call", "call_id": call_id, "name": call[0], "arguments": call[1]}
    else:
        content = [{"type": "output_text", "text": text, "annotations": []}]
        item = {"type": "message", "role": "assistant", "content": content}
    usage = {
        "input_tokens": INPUT_TOKENS,
        "input_tokens_details": {"cached_tokens": CACHED_TOKENS, "cache_write_tokens": 0},
        "output_tokens": OUTPUT_TOKENS,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
    }
    return {
        "object": "response",
        "created_at": 1,
        "status": "completed",
        "output": [item | {"id": f"item_{call_id}", "status": "completed"}],
        "usage": usage,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
    }
