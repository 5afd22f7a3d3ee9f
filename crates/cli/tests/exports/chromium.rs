//! Drives headless Chromium with real clicks and keys, by its DevTools protocol over a pipe.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::{Value, json};

use crate::common::Folder;

/// Only a hung browser takes this long.
const PATIENCE: Duration = Duration::from_secs(180);
/// Chromium takes commands on descriptor 3 and answers on 4. It can resolve no host, and its
/// sandbox cannot start as root or in most containers.
const LAUNCH: &str = "exec chromium --headless --remote-debugging-pipe --user-data-dir=profile \
    --no-sandbox --disable-gpu --disable-dev-shm-usage --no-first-run --no-proxy-server \
    --disable-background-networking --disable-component-update --disable-extensions \
    '--host-resolver-rules=MAP * ~NOTFOUND' --window-size=1280,1000 about:blank \
    3<&0 4>&1 </dev/null >/dev/null 2>&1";

pub(crate) const SHIFT: u8 = 8;

pub(crate) struct Chromium {
    process: Child,
    messages: Receiver<Value>,
    session: Option<Value>,
    last_id: u64,
    events: Vec<Value>,
    _home: Folder,
}

impl Chromium {
    pub(crate) fn open(page: &Path) -> Self {
        let home = Folder::new();
        let mut shell = home.command("sh");
        shell.args(["-c", LAUNCH]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = shell.spawn().unwrap();
        let (answers, (sender, messages)) = (process.stdout.take().unwrap(), channel());
        std::thread::spawn(move || {
            let mut answers = BufReader::new(answers).split(0).map_while(Result::ok);
            answers.try_for_each(|answer| sender.send(serde_json::from_slice(&answer).unwrap()))
        });
        let mut browser =
            Self { process, messages, session: None, last_id: 0, events: Vec::new(), _home: home };
        let target = browser.call("Target.createTarget", json!({ "url": "about:blank" }));
        let attach = json!({ "targetId": target["targetId"], "flatten": true });
        browser.session = Some(browser.call("Target.attachToTarget", attach)["sessionId"].take());
        for domain in ["Page", "Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser.call("Emulation.setFocusEmulationEnabled", json!({ "enabled": true }));
        browser.visit(page);
        browser
    }

    pub(crate) fn visit(&mut self, page: &Path) {
        self.load("Page.navigate", json!({ "url": format!("file://{}", page.display()) }));
    }

    pub(crate) fn reload(&mut self) {
        self.load("Page.reload", json!({}));
    }

    fn load(&mut self, method: &str, params: Value) {
        let is_load = |event: &Value| event["method"] == "Page.loadEventFired";
        self.evaluate("new Promise(done => document.readyState == 'complete' ? setTimeout(done) : onload = () => setTimeout(done))");
        self.events.retain(|event| !is_load(event));
        self.call(method, params);
        while !self.events.iter().any(is_load) {
            self.events.push(self.messages.recv_timeout(PATIENCE).unwrap());
        }
    }

    /// It returns once the page has been laid out for that width.
    pub(crate) fn resize(&mut self, width: u32) {
        let screen =
            json!({ "width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false });
        self.call("Emulation.setDeviceMetricsOverride", screen);
        self.evaluate(&format!(
            "(async () => {{ const frame = () => new Promise(requestAnimationFrame);
                do await frame(); while (innerWidth != {width}); await frame(); }})()"
        ));
    }

    pub(crate) fn call(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        let mut command = json!({ "id": self.last_id, "method": method, "params": params });
        if let Some(session) = &self.session {
            command["sessionId"] = session.clone();
        }
        self.process.stdin.as_ref().unwrap().write_all(format!("{command}\0").as_bytes()).unwrap();
        loop {
            let mut message = self.messages.recv_timeout(PATIENCE).unwrap();
            assert_ne!(message["method"], "Page.javascriptDialogOpening", "a name ran as code");
            if message["id"] == self.last_id {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].take();
            }
            self.events.push(message);
        }
    }

    pub(crate) fn evaluate(&mut self, expression: &str) -> Value {
        let params =
            json!({ "expression": expression, "returnByValue": true, "awaitPromise": true });
        let mut answer = self.call("Runtime.evaluate", params);
        assert!(answer["exceptionDetails"].is_null(), "{expression}: {answer}");
        answer["result"]["value"].take()
    }

    /// The text of each visible element that `selector` matches, with its spaces made single.
    pub(crate) fn texts(&mut self, selector: &str) -> Vec<String> {
        let texts =
            format!("{}.map(at => at.innerText.replace(/\\s+/g, ' ').trim())", visible(selector));
        serde_json::from_value(self.evaluate(&texts)).unwrap()
    }

    /// Clicks the middle of the first match whose text holds `text`.
    pub(crate) fn click(&mut self, selector: &str, text: &str) {
        self.click_holding(selector, text, 0);
    }

    pub(crate) fn click_holding(&mut self, selector: &str, text: &str, modifiers: u8) {
        let mut event = self.evaluate(&format!(
            "{{ const found = {}.find(at => at.innerText.includes({}));
                found.scrollIntoView({{ block: 'center' }});
                const {{ x, y, width, height }} = found.getBoundingClientRect();
                ({{ x: x + width / 2, y: y + height / 2, button: 'left', clickCount: 1, modifiers: {modifiers} }}) }}",
            visible(selector),
            json!(text),
        ));
        for step in ["mouseMoved", "mousePressed", "mouseReleased"] {
            event["type"] = step.into();
            self.call("Input.dispatchMouseEvent", event.clone());
        }
    }

    /// Drags across the first match, between two parts of its width.
    pub(crate) fn drag(&mut self, selector: &str, from: f64, to: f64) {
        let place = self.evaluate(&format!(
            "{{ const found = {}[0]; found.scrollIntoView({{ block: 'center' }}); found.getBoundingClientRect().toJSON() }}",
            visible(selector)
        ));
        let [x, y, width] = ["x", "y", "width"].map(|key| place[key].as_f64().unwrap());
        for (step, part) in [("mousePressed", from), ("mouseMoved", to), ("mouseReleased", to)] {
            let (x, y) = (x + part * width, y + 5.0);
            let event = json!({ "type": step, "x": x, "y": y, "button": "left", "clickCount": 1 });
            self.call("Input.dispatchMouseEvent", event);
        }
    }

    /// Presses a key, such as `a`, `ArrowDown` or `Shift+End`.
    pub(crate) fn press(&mut self, key: &str) {
        let (key, modifiers) = key.strip_prefix("Shift+").map_or((key, 0), |key| (key, SHIFT));
        let text = match key {
            "Enter" => "\r",
            letter if letter.len() == 1 => letter,
            _ => "",
        };
        self.call(
            "Input.dispatchKeyEvent",
            json!({ "type": "keyDown", "key": key, "text": text, "modifiers": modifiers }),
        );
        self.call("Input.dispatchKeyEvent", json!({ "type": "keyUp", "key": key }));
    }

    /// What the page logged or threw, and whatever it asked for besides itself.
    pub(crate) fn complaints(&mut self) -> Vec<Value> {
        self.evaluate("new Promise(done => setTimeout(done))");
        let is_complaint = |event: &&Value| match event["method"].as_str().unwrap_or_default() {
            "Runtime.exceptionThrown" | "Runtime.consoleAPICalled" | "Log.entryAdded" => true,
            "Network.requestWillBeSent" => {
                event["params"]["type"] != "Document"
                    && event["params"]["request"]["url"] != "data:,"
            }
            _ => false,
        };
        self.events.iter().filter(is_complaint).cloned().collect()
    }

    #[track_caller]
    pub(crate) fn had_no_complaints(mut self) {
        assert_eq!(self.complaints(), [Value::Null; 0]);
    }
}

fn visible(selector: &str) -> String {
    format!(
        "[...document.querySelectorAll({})].filter(at => at.checkVisibility())",
        json!(selector)
    )
}

impl Drop for Chromium {
    /// Chromium quits when its pipe closes, as `wait` sees to. A hung one would not.
    fn drop(&mut self) {
        if std::thread::panicking() {
            let _ = self.process.kill();
        }
        let _ = self.process.wait();
    }
}
