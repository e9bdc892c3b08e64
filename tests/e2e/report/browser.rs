//! Headless Chromium, driven through its debugging pipe so that keys and touches are real ones.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::{Value, json};
use tfrelay_tests::{Project, tool};

const ARGUMENTS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync \
                         --disable-background-networking --disable-component-update \
                         --no-proxy-server --user-data-dir=browser --remote-debugging-pipe";
const HANG: Duration = Duration::from_secs(300);

pub struct Browser<'a> {
    project: &'a Project,
    process: Child,
    messages: Receiver<Value>,
    session: Option<Value>,
    sent: u64,
}

impl<'a> Browser<'a> {
    pub fn start(project: &'a Project) -> Self {
        // Chromium reads descriptor 3 and writes descriptor 4.
        let script = r#"exec "$@" 3<&0 4>&1 >/dev/null 2>&1"#;
        let mut command = project.command("sh", &["-c", script, "sh"]);
        command.arg(tool("chromium", "chromium"));
        command.args(ARGUMENTS.split_whitespace());
        command.arg("--host-resolver-rules=MAP * ~NOTFOUND");
        if rustix::process::geteuid().is_root() {
            command.arg("--no-sandbox");
        }
        let command = command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = command.spawn().unwrap();
        let (output, (sender, messages)) = (process.stdout.take().unwrap(), channel());
        std::thread::spawn(move || {
            for message in BufReader::new(output).split(0).map_while(Result::ok) {
                let _ = sender.send(serde_json::from_slice(&message).unwrap());
            }
        });
        let mut browser = Self {
            project,
            process,
            messages,
            session: None,
            sent: 0,
        };
        let tab = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let tab = json!({"targetId": tab["targetId"], "flatten": true});
        browser.session = Some(browser.call("Target.attachToTarget", tab)["sessionId"].take());
        browser.call("Runtime.enable", json!({}));
        browser.call(
            "Emulation.setTouchEmulationEnabled",
            json!({"enabled": true}),
        );
        browser
    }

    /// Fails on any error that the page's script throws meanwhile.
    pub fn call(&mut self, method: &str, parameters: Value) -> Value {
        self.sent += 1;
        let mut request = json!({"id": self.sent, "method": method, "params": parameters});
        if let Some(session) = &self.session {
            request["sessionId"] = session.clone();
        }
        write!(self.process.stdin.as_ref().unwrap(), "{request}\0").unwrap();
        loop {
            let mut message = self.messages.recv_timeout(HANG).unwrap();
            assert_ne!(message["method"], "Runtime.exceptionThrown", "{message:#}");
            if message["id"] == self.sent {
                assert!(message["error"].is_null(), "{method}: {message:#}");
                return message["result"].take();
            }
        }
    }

    pub fn open(&mut self, page: &str, width: u32) {
        let size = json!({"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", size);
        let name = format!("page-{}.html", self.sent);
        self.project.write(&name, page);
        let url = format!("file://{}", self.project.path(&name).display());
        self.call("Page.navigate", json!({ "url": url }));
        let loaded =
            format!("document.URL.endsWith('{name}') && document.readyState == 'complete'");
        tfrelay_tests::wait_until("the page has loaded", || self.value(&loaded) == true);
    }

    pub fn value(&mut self, script: &str) -> Value {
        let request = json!({"expression": script, "returnByValue": true});
        let mut answer = self.call("Runtime.evaluate", request);
        assert!(answer["exceptionDetails"].is_null(), "{answer:#}");
        answer["result"]["value"].take()
    }

    /// What a reader sees of the first such element.
    pub fn text(&mut self, selector: &str) -> String {
        let text = self.value(&format!("document.querySelector({selector:?}).innerText"));
        text.as_str().unwrap().into()
    }

    pub fn focus(&mut self, selector: &str) {
        self.value(&format!("document.querySelector({selector:?}).focus()"));
    }

    pub fn press_enter(&mut self) {
        for kind in ["keyDown", "keyUp"] {
            let key =
                json!({"type": kind, "key": "Enter", "windowsVirtualKeyCode": 13, "text": "\r"});
            self.call("Input.dispatchKeyEvent", key);
        }
    }

    pub fn tap(&mut self, selector: &str) {
        let point = self.value(&format!(
            "{{ const it = document.querySelector({selector:?});
                it.scrollIntoView({{ block: 'center' }});
                clicked = false;
                addEventListener('click', () => (clicked = true));
                const box = it.getBoundingClientRect();
                ({{ x: box.x + box.width / 2, y: box.y + box.height / 2 }}) }}"
        ));
        for (kind, points) in [("touchStart", json!([point])), ("touchEnd", json!([]))] {
            let touch = json!({"type": kind, "touchPoints": points});
            self.call("Input.dispatchTouchEvent", touch);
        }
        tfrelay_tests::wait_until("the tap has arrived", || self.value("clicked") == true);
    }
}

impl Drop for Browser<'_> {
    /// Chromium exits when its pipe closes, which `wait` does first.
    fn drop(&mut self) {
        let _ = self.process.wait();
    }
}
