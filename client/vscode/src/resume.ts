/** Goes on with a session in a terminal. */

import * as vscode from "vscode";
import { ask, onPath, projectFolder } from "./program";
import { busy, needTrust, unlinked } from "./words";

interface Resumption {
  command: string;
  device: string;
  here: boolean;
  argv: [string, ...string[]];
  cwd: string | null;
  differences: string[];
  patch: string;
  warnings: string[];
}

/** Without a ref, the project's latest; without an agent, the session's own. */
export async function resume(ref?: string, agent?: string): Promise<void> {
  needTrust();
  const folder = projectFolder();
  const words = [...(agent ? [`--in=${agent}`] : []), "--", ...(ref ? [ref] : [])];
  const [found] = await busy("Resuming", () => ask<[Resumption]>("resume", words, { folder }));
  const [name, ...shellArgs] = found.argv;
  const shellPath = found.here ? onPath(name) : undefined;
  const patch = ["memspace resume", ref, "--patch prints the edits that are missing here."];
  const lines = [...found.differences, ...found.warnings];
  if (found.patch) lines.push(patch.filter(Boolean).join(" "));
  const confirm = (question: string, choice: string) => {
    const detail = unlinked([...lines, found.command].join("\n\n"));
    return vscode.window.showInformationMessage(question, { modal: true, detail }, choice);
  };
  if (!shellPath) {
    const lack = found.here ? `${name} was not found.` : `This must be run on ${found.device}.`;
    if (await confirm(lack, "Copy the command")) {
      await vscode.env.clipboard.writeText(found.command);
    }
  } else if (!lines.length || (await confirm(`Resume this session in ${name}?`, "Resume"))) {
    // The agent is the terminal's own process, so no shell reads its arguments.
    const cwd = found.cwd ?? folder;
    vscode.window.createTerminal({ name, shellPath, shellArgs, cwd, isTransient: true }).show();
  }
}

export async function resumeIn(ref?: string): Promise<void> {
  needTrust();
  const prompt = "The agent to go on in: claude, codex, gemini and so on";
  const agent = (await vscode.window.showInputBox({ prompt }))?.trim();
  if (agent) await resume(ref, agent);
}
