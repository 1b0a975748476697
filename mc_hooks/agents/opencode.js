// Passes OpenCode's events to the hooks, in the form that opencode.py reads.
// OpenCode 1 calls `server`, and OpenCode 2 calls `setup`.
import { spawnSync } from "node:child_process";

const TIMEOUT_MS = 10_000;
// OpenCode never says that a session has ended, so one that is quiet for this long counts as ended.
const QUIET_MS = 5 * 60_000;
const REPLY_MS = 20_000;
const TOOLS = new Set(["bash", "shell", "read", "edit", "write"]);

class Session {
  /** `run` runs a hook with an event, and returns its output. `show` shows the user a line. */
  constructor(run, isSubagent, show = () => {}) {
    this.run = (...given) => {
      const output = run(...given);
      if (output.warning) show(output.warning, "warning");
      if (output.notice) show(output.notice, "info");
      return output;
    };
    this.show = show;
    this.isSubagent = isSubagent;
  }

  /** The output of the hook for the opening, if the model's context does not have one. */
  open(source) {
    if (this.isOpen) return {};
    this.isOpen = true;
    const name = this.isSubagent ? "subagent" : "start";
    return this.run("mc-hook-recall", name, { source: this.wasCompacted ? "compact" : source });
  }

  /** Throws the reply to `/mc`, which is the only way to keep a prompt from the model. */
  prompt(prompt) {
    if (this.isSubagent) return undefined; // Its prompt is another agent's.
    clearTimeout(this.quiet);
    const event = { prompt, last_prompt: this.lastPrompt, last_reply: this.lastReply };
    this.lastPrompt = prompt;
    this.hasNews = true;
    const { context, hold } = this.run("mc-hook-recall", "prompt", event);
    if (!hold) return context;
    // OpenCode 1 answers the throw with a toast of its own, and shows only the latest.
    setTimeout(() => this.show(hold, "info", REPLY_MS), 1000).unref();
    throw new Error(hold);
  }

  /** Throws the reason if a guard holds the command. OpenCode shows that to the model. */
  beforeTool(tool, input) {
    if (!TOOLS.has(tool) || !input?.command) return;
    const { hold } = this.run("mc-hook-recall", "tool.before", { tool_input: input });
    if (hold) throw new Error(hold);
  }

  afterTool(tool, input, exitCode, output) {
    if (!TOOLS.has(tool)) return undefined;
    const event = { tool_name: tool, tool_input: input, error: exitCode ? output : undefined };
    return this.run("mc-hook-recall", exitCode ? "tool.failed" : "tool.after", event).context;
  }

  idle() {
    this.capture("idle");
    clearTimeout(this.quiet);
    this.quiet = setTimeout(() => this.end(), QUIET_MS).unref();
  }

  compacted() {
    this.capture("compacted");
    this.isOpen = false;
    this.wasCompacted = true;
  }

  end() {
    clearTimeout(this.quiet);
    this.capture("end");
    this.hasNews = false;
  }

  capture(name) {
    if (this.hasNews) this.run("mc-hook-observe", name, {});
  }
}

export function plugin(python, launcher) {
  // The call is synchronous, so that it also finishes when OpenCode is about to exit.
  const runner = (id, cwd) => (hook, name, fields) => {
    try {
      const input = JSON.stringify({ hook_event_name: name, session_id: id, cwd, ...fields });
      const options = { input, cwd, env: process.env, timeout: TIMEOUT_MS, windowsHide: true };
      const { stdout } = spawnSync(python, [...launcher, hook, "--agent=opencode"], options);
      return JSON.parse(stdout) ?? {};
    } catch {
      return {}; // The hook had nothing to say, or it is gone.
    }
  };

  async function server({ client, directory }) {
    const toast = (message, variant, duration) =>
      client.tui.showToast({ body: { message, variant, duration } }).catch(() => {});
    const sessions = new Map();
    return {
      "chat.message": async ({ sessionID }, { message, parts }) => {
        let source = "startup";
        if (!sessions.has(sessionID)) {
          const path = { id: sessionID };
          const { data } = await client.session.get({ path });
          const earlier = await client.session.messages({ path, query: { limit: 1 } });
          if (earlier.data?.length) source = "resume";
          const run = runner(sessionID, data?.directory ?? directory);
          sessions.set(sessionID, new Session(run, Boolean(data?.parentID), toast));
        }
        const session = sessions.get(sessionID);
        const { context } = session.open(source);
        const typed = parts.filter((part) => part.type === "text" && !part.synthetic);
        const notes = [context, session.prompt(typed.map((part) => part.text).join("\n"))];
        const text = notes.filter(Boolean).join("\n");
        if (!text || !parts.length) return;
        const id = `${parts.at(-1).id}m`; // Parts are ordered by their ids.
        parts.push({ id, sessionID, messageID: message.id, type: "text", text, synthetic: true });
      },
      "tool.execute.before": async ({ sessionID, tool }, { args }) => {
        sessions.get(sessionID)?.beforeTool(tool, args);
      },
      "tool.execute.after": async ({ sessionID, tool, args }, result) => {
        const exitCode = result?.metadata?.exit;
        const notes = sessions.get(sessionID)?.afterTool(tool, args, exitCode, result?.output);
        if (notes) result.output += `\n${notes}`;
      },
      "experimental.text.complete": async ({ sessionID }, { text }) => {
        if (sessions.has(sessionID)) sessions.get(sessionID).lastReply = text;
      },
      event: async ({ event: { type, properties } }) => {
        const session = sessions.get(properties?.sessionID);
        if (type === "session.idle") session?.idle();
        if (type === "session.compacted") session?.compacted();
      },
      dispose: async () => sessions.forEach((session) => session.end()),
    };
  }

  async function setup(host) {
    const sessions = new Map();
    // Version 2 does not save what a plugin adds to a request, so it is added to each one again.
    const added = new Map();
    const open = (id) => {
      const { context } = sessions.get(id).open("clear");
      if (context) added.set(id, context);
    };
    await host.session.hook("prompt", async ({ sessionID, messageID, prompt }) => {
      if (!sessions.has(sessionID)) {
        const { location, parentID } = await host.session.get({ sessionID });
        const run = runner(sessionID, location.directory);
        // The user sees a message's description. The model gets its text, which must not be empty.
        const note = { sessionID, text: "<mc-hooks-memory></mc-hooks-memory>", resume: false };
        const show = (description) => host.session.synthetic({ ...note, description }).catch(() => {});
        sessions.set(sessionID, new Session(run, Boolean(parentID), show));
      }
      open(sessionID);
      const notes = sessions.get(sessionID).prompt(prompt.text);
      if (notes) added.set(messageID, notes);
    });
    await host.session.hook("context", ({ sessionID, system, messages }) => {
      if (sessions.has(sessionID)) open(sessionID);
      if (added.has(sessionID)) system.push({ type: "text", text: added.get(sessionID) });
      for (const { id, content } of messages) {
        if (added.has(id)) content.push({ type: "text", text: added.get(id) });
      }
    });
    await host.tool.hook("execute.before", ({ sessionID, tool, input }) => {
      sessions.get(sessionID)?.beforeTool(tool, input);
    });
    await host.tool.hook("execute.after", (event) => {
      const { sessionID, tool, input, result } = event;
      if (!Array.isArray(result?.content)) return;
      const { exit, output } = result.output ?? {};
      const text = sessions.get(sessionID)?.afterTool(tool, input, exit, output);
      if (text) event.result = { ...result, content: [...result.content, { type: "text", text }] };
    });
    const stop = new AbortController();
    (async () => {
      for await (const { type, data } of host.event.subscribe({ signal: stop.signal })) {
        const session = sessions.get(data?.sessionID);
        if (!session) continue;
        if (type === "session.text.ended") session.lastReply = data.text;
        if (type === "session.compaction.ended") session.compacted();
        if (/^session\.execution\.(succeeded|failed|interrupted)$/.test(type)) session.idle();
      }
    })().catch(() => {});
    return () => {
      stop.abort();
      sessions.forEach((session) => session.end());
    };
  }

  return { id: "mc-hooks", server, setup };
}
