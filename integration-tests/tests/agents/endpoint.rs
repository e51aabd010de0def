//! A scripted model on loopback. It makes the script's tool calls in turn, in either vendor's streaming format.

use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

pub const LAST_WORDS: &str = "The scripted work is done.";

pub struct Endpoint {
    pub address: String,
    latest: Arc<Mutex<Vec<Value>>>,
}

impl Endpoint {
    pub fn start(script: Vec<(&'static str, Value)>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = Self { address: listener.local_addr().unwrap().to_string(), latest: Arc::default() };
        let latest = endpoint.latest.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (script, latest) = (script.clone(), latest.clone());
                std::thread::spawn(move || respond(client, &script, &latest));
            }
        });
        endpoint
    }

    /// All that the agent has told the model about its tool calls.
    pub fn tool_results(&self) -> String {
        json!(*self.latest.lock().unwrap()).to_string()
    }
}

fn respond(mut client: TcpStream, script: &[(&str, Value)], latest: &Mutex<Vec<Value>>) -> Option<()> {
    let mut reader = BufReader::new(&client);
    let head: Vec<String> = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    let request: Value = serde_json::from_reader(reader.take(length.unwrap_or(0))).unwrap_or_default();

    let blocks = list(&request["messages"]).iter().flat_map(|message| list(&message["content"]));
    let is_result = |item: &&Value| item["type"] == "tool_result" || item["type"] == "function_call_output";
    let results: Vec<Value> = blocks.chain(list(&request["input"])).filter(is_result).cloned().collect();
    // A request with no tools is a side job, such as naming the session.
    let call = script.get(results.len()).filter(|_| !list(&request["tools"]).is_empty());
    let id = format!("call_{}", results.len());
    if !results.is_empty() {
        *latest.lock().unwrap() = results;
    }

    let events = match head.first()?.split([' ', '?']).nth(1)? {
        "/v1/messages" => messages(&id, call),
        "/v1/responses" => responses(&id, call),
        _ => return client.write_all(b"HTTP/1.1 404 Not Found\r\nconnection: close\r\ncontent-length: 0\r\n\r\n").ok(),
    };
    let frame = |event: &Value| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap());
    let body: String = events.iter().map(frame).collect();
    let head = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close";
    write!(client, "{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).ok()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn messages(id: &str, call: Option<&(&str, Value)>) -> Vec<Value> {
    let (block, delta, stop) = match call {
        Some((name, input)) => (
            json!({"type": "tool_use", "id": id, "name": name, "input": {}}),
            json!({"type": "input_json_delta", "partial_json": input.to_string()}),
            "tool_use",
        ),
        None => (json!({"type": "text", "text": ""}), json!({"type": "text_delta", "text": LAST_WORDS}), "end_turn"),
    };
    let usage = json!({"input_tokens": 1, "output_tokens": 1});
    let message =
        json!({"id": id, "type": "message", "role": "assistant", "model": "scripted", "content": [], "usage": usage});
    vec![
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}),
        json!({"type": "message_stop"}),
    ]
}

fn responses(id: &str, call: Option<&(&str, Value)>) -> Vec<Value> {
    let item = match call {
        Some((name, input)) => {
            json!({"type": "function_call", "call_id": id, "name": name, "arguments": input.to_string()})
        }
        None => {
            json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": LAST_WORDS}]})
        }
    };
    vec![
        json!({"type": "response.created", "response": {"id": id}}),
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": {"id": id}}),
    ]
}
