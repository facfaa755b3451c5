// memspace updates and removes this file. Delete this line to keep your own edits.
import { execFile } from "node:child_process"
import { randomUUID } from "node:crypto"

const COMMANDS = {}

// Resolves to what memspace printed. Any failure is silence, so that the agent goes on.
function ask([program, ...words], event, timeout) {
  return new Promise((resolve) => {
    const options = { timeout, killSignal: "SIGKILL", windowsHide: true }
    const child = execFile(program, words, options, (error, text) => resolve(error ? "" : text.trim()))
    child.stdin.on("error", () => {}).end(JSON.stringify(event))
  }).catch(() => "")
}

export const Memspace = async ({ directory: cwd }) => {
  const start = (session_id, source) =>
    ask(COMMANDS.recall, { hook_event_name: "SessionStart", session_id, cwd, source }, 8000)
  const push = (hook_event_name, session_id, fields) =>
    ask(COMMANDS.push, { hook_event_name, session_id, cwd, ...fields }, 5000)
  // OpenCode builds its system prompt anew for each request.
  const packets = new Map()
  const reminders = new Map()
  const packet = (id) => packets.get(id) ?? packets.set(id, start(id, "startup")).get(id)

  return {
    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      if (!sessionID) return
      system.push(...[await packet(sessionID), await reminders.get(sessionID)].filter(Boolean))
    },
    event: async ({ event: { type, properties } }) => {
      if (type !== "session.compacted") return
      reminders.set(properties.sessionID, start(properties.sessionID, "compact"))
    },
    "chat.message": async ({ sessionID }, { message, parts }) => {
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic)
      if (!typed.length) return
      await packet(sessionID) // first, so that the push does not repeat it
      const prompt = typed.map((part) => part.text).join("\n")
      const text = await push("UserPromptSubmit", sessionID, { prompt })
      // Parts are sorted by id, so this one follows the prompt.
      const id = `${parts.at(-1).id ?? "prt_"}${randomUUID().slice(0, 8)}`
      if (text) parts.push({ id, sessionID, messageID: message.id, type: "text", text, synthetic: true })
    },
    "tool.execute.after": async ({ tool, sessionID, args }, result) => {
      if (tool !== "bash" || !result?.metadata?.exit) return
      const text = await push("PostToolUseFailure", sessionID, {
        tool_name: "Bash",
        tool_input: { command: args?.command ?? "" },
        error: `Exit code ${result.metadata.exit}\n${result.output}`,
      })
      if (text) result.output += `\n\n${text}`
    },
  }
}
