// Follows Streamlit's script runs on its WebSocket, so that `settle` in browser.py can wait for their end.
// The page's own state attribute shows "not running" between a run and the rerun that it asked for.
(() => {
  // Field numbers in Streamlit's BackMsg and ForwardMsg, and one value of ScriptFinishedStatus.
  const RERUN_SCRIPT = 11, NEW_SESSION = 4, SCRIPT_FINISHED = 6, EARLY_FOR_RERUN = 2;
  // A widget sends its value a frame or two after the click.
  const QUIET_FRAMES = 4;
  let state = "requested", quietFrames = 0;

  // A protobuf message's top-level fields: each one's number, with its value or its length.
  function fieldsOf(data) {
    const bytes = new Uint8Array(data), fields = new Map();
    let at = 0;
    const varint = () => {
      let value = 0;
      for (let scale = 1; ; scale *= 128) {
        value += (bytes[at] & 127) * scale;
        if (!(bytes[at++] & 128)) return value;
      }
    };
    while (at < bytes.length) {
      const tag = varint(), value = varint();
      fields.set(tag >> 3, value);
      if ((tag & 7) === 2) at += value;
    }
    return fields;
  }

  window.WebSocket = class extends WebSocket {
    constructor(...options) {
      super(...options);
      this.addEventListener("message", ({ data }) => {
        const fields = fieldsOf(data);
        if (fields.has(NEW_SESSION)) state = "running";
        const ended = fields.has(SCRIPT_FINISHED) && fields.get(SCRIPT_FINISHED) !== EARLY_FOR_RERUN;
        if (ended && state === "running") state = "finished";
      });
    }

    send(data) {
      if (fieldsOf(data).has(RERUN_SCRIPT)) state = "requested";
      super.send(data);
    }
  };

  navigation.addEventListener("navigate", (event) => {
    if (!event.destination.sameDocument && event.downloadRequest === null) state = "requested";
  });

  // Called once a frame.
  window.hasSettled = () => {
    const has = (selector) => document.querySelector(selector) !== null;
    const drawn = has('[data-test-script-state="notRunning"]') && !has('[data-testid="stSkeleton"]');
    quietFrames = state === "finished" && drawn ? quietFrames + 1 : 0;
    if (quietFrames < QUIET_FRAMES) return false;
    quietFrames = 0;
    return true;
  };
})();
