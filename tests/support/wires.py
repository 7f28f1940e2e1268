"""Writes one scripted turn in each vendor's wire format."""

import base64
import json
import struct
import zlib

SIGNATURE = "signed-reasoning"


def chat(request, step):
    streamed = request.body.get("stream")
    message = {"content": step.text}
    if step.tools:
        message["tool_calls"] = [
            {
                "index": index,
                "id": call_id,
                "type": "function",
                "function": {"name": name, "arguments": arguments},
            }
            for index, (call_id, name, arguments) in enumerate(_calls(request, step))
        ]
    finish = "tool_calls" if step.tools and step.finish == "stop" else step.finish
    choice = {"finish_reason": finish, "delta" if streamed else "message": message}
    usage = {"prompt_tokens": request.size // 3, "completion_tokens": 7}
    reply = json.dumps({"model": step.model or request.model, "choices": [choice], "usage": usage})
    if streamed:
        return f"data: {reply}\n\ndata: [DONE]\n\n", "text/event-stream"
    return reply, "application/json"


def ollama(request, step):
    calls = [{"function": {"name": name, "arguments": arguments}} for name, arguments in step.tools]
    reply = {
        "model": request.model,
        "message": {"content": step.text, "tool_calls": calls},
        "done": True,
    }
    reply |= {"done_reason": step.finish, "prompt_eval_count": request.size // 3, "eval_count": 7}
    return json.dumps(reply) + "\n", "application/x-ndjson"


def responses(request, step):
    output = [{"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": SIGNATURE}]
    if step.text:
        content = [{"type": "output_text", "text": step.text, "annotations": []}]
        output.append({"type": "message", "id": "msg_1", "role": "assistant", "content": content})
    for call_id, name, arguments in _calls(request, step):
        output.append(
            {"type": "function_call", "call_id": call_id, "name": name, "arguments": arguments}
        )
    usage = {
        "input_tokens": request.size // 3,
        "output_tokens": 7,
        "input_tokens_details": {"cached_tokens": 2},
    }
    response = {
        "model": step.model or request.model,
        "status": "completed",
        "output": output,
        "usage": usage,
    }
    if step.finish != "stop":
        reason = {"length": "max_output_tokens"}.get(step.finish, step.finish)
        response |= {"status": "incomplete", "incomplete_details": {"reason": reason}}
    if not request.body.get("stream"):
        return json.dumps(response), "application/json"
    events = [
        {"type": "response.created", "response": {"status": "in_progress", "output": []}},
        {"type": "response.output_text.delta", "delta": step.text},
        {"type": f"response.{response['status']}", "response": response},
    ]
    return named_events(events), "text/event-stream"


def messages(request, step):
    return named_events(_message_events(request, step)), "text/event-stream"


def bedrock(request, step):
    return b"".join(
        map(_aws_frame, _message_events(request, step))
    ), "application/vnd.amazon.eventstream"


def writer_for(path):
    endings = {
        "/api/chat": ollama,
        "/responses": responses,
        "/messages": messages,
        ":streamRawPredict": messages,
        "/invoke-with-response-stream": bedrock,
    }
    return next(
        (writer for ending, writer in endings.items() if path.partition("?")[0].endswith(ending)),
        chat,
    )


def named_events(events):
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)


def _calls(request, step):
    for index, (name, arguments) in enumerate(step.tools):
        yield (
            f"call_{request.size}_{index}",
            name,
            arguments if isinstance(arguments, str) else json.dumps(arguments),
        )


def _message_events(request, step):
    blocks = [
        ({"type": "thinking", "thinking": ""}, {"type": "signature_delta", "signature": SIGNATURE})
    ]
    blocks.append(({"type": "text", "text": ""}, {"type": "text_delta", "text": step.text}))
    for call_id, name, arguments in _calls(request, step):
        block = {"type": "tool_use", "id": call_id, "name": name, "input": {}}
        blocks.append((block, {"type": "input_json_delta", "partial_json": arguments}))
    usage = {"input_tokens": request.size // 3 - 5, "output_tokens": 1}
    usage |= {"cache_read_input_tokens": 2, "cache_creation_input_tokens": 3}
    message = {
        "id": "msg_1",
        "role": "assistant",
        "model": step.model or request.model,
        "content": [],
        "usage": usage,
    }
    yield {"type": "message_start", "message": message}
    for index, (block, delta) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    reasons = {
        "stop": "tool_use" if step.tools else "end_turn",
        "length": "max_tokens",
        "content_filter": "refusal",
    }
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": reasons[step.finish]},
        "usage": {"output_tokens": 7},
    }
    yield {"type": "message_stop"}


def _aws_frame(event):
    headers = b""
    for name, value in ((b":message-type", b"event"), (b":event-type", b"chunk")):
        headers += bytes([len(name)]) + name + struct.pack(">BH", 7, len(value)) + value
    payload = json.dumps({"bytes": base64.b64encode(json.dumps(event).encode()).decode()}).encode()
    frame = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    frame += struct.pack(">I", zlib.crc32(frame)) + headers + payload
    return frame + struct.pack(">I", zlib.crc32(frame))
