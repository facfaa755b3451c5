/** Where errors come from: diagnostics, and commands that failed in a terminal. */

import { stripVTControlCharacters } from "node:util";
import * as vscode from "vscode";

const KEPT_CHARACTERS = 64_000;
const INTERRUPTED = 130;
/** Shell integration's own, which Node does not strip whole. */
const MARKS = /\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)/g;

export const fixActions: vscode.CodeActionProvider = {
  provideCodeActions(_document, _range, { diagnostics }) {
    return diagnostics.filter(isProblem).map((diagnostic) => {
      const title = "Find the fix in memspace";
      const action = new vscode.CodeAction(title, vscode.CodeActionKind.QuickFix);
      action.diagnostics = [diagnostic];
      action.command = {
        title,
        command: "memspace.fix",
        arguments: [{ error: diagnostic.message }],
      };
      return action;
    });
  },
};

/** The selection, or else the gravest problem on the cursor's line. */
export function errorInEditor(): string {
  const editor = vscode.window.activeTextEditor;
  if (editor && !editor.selection.isEmpty) return editor.document.getText(editor.selection);
  const line = editor?.selection.active.line ?? 0;
  const [problem] = (editor ? vscode.languages.getDiagnostics(editor.document.uri) : [])
    .filter((each) => isProblem(each) && each.range.start.line <= line)
    .filter((each) => line <= each.range.end.line)
    .sort((a, b) => a.severity - b.severity);
  if (!problem) throw new Error("Put the cursor on a problem, or select an error's text.");
  return problem.message;
}

function isProblem({ severity }: vscode.Diagnostic): boolean {
  return severity <= vscode.DiagnosticSeverity.Warning;
}

/** The end of what each terminal's last failed command printed. It is held only in memory. */
export class FailedCommands {
  private readonly running = new WeakMap<vscode.TerminalShellExecution, Promise<string>>();
  private readonly failed = new WeakMap<vscode.Terminal, Promise<string>>();
  private readonly offered = new WeakSet<vscode.Terminal>();
  private readonly offer = vscode.window.createStatusBarItem(vscode.StatusBarAlignment.Left);

  watch(): { dispose(): unknown }[] {
    this.offer.name = "memspace: Find the fix";
    this.offer.text = "$(history) Find the fix";
    this.offer.tooltip = "Ask memspace what ended this failure before";
    this.offer.command = "memspace.fixCommand";
    return [
      this.offer,
      vscode.window.onDidStartTerminalShellExecution(({ execution }) => {
        this.running.set(execution, ending(execution.read()));
      }),
      vscode.window.onDidEndTerminalShellExecution(({ execution, terminal, exitCode }) => {
        const output = this.running.get(execution);
        this.offered.delete(terminal);
        if (output && exitCode && exitCode !== INTERRUPTED) {
          this.failed.set(terminal, output);
          this.offered.add(terminal);
        }
        this.showOffer();
      }),
      vscode.window.onDidChangeActiveTerminal(() => {
        this.showOffer();
      }),
    ];
  }

  async lastOutput(): Promise<string> {
    const terminal = vscode.window.activeTerminal;
    const output = await (terminal && this.failed.get(terminal));
    if (output) return output;
    throw new Error(
      output === ""
        ? "The command that failed printed nothing to look for."
        : "No command was seen to fail in this terminal. That needs VS Code's shell integration.",
    );
  }

  private showOffer(): void {
    const terminal = vscode.window.activeTerminal;
    if (terminal && this.offered.has(terminal)) this.offer.show();
    else this.offer.hide();
  }
}

async function ending(stream: AsyncIterable<string>): Promise<string> {
  let text = "";
  for await (const piece of stream) text = (text + piece).slice(-KEPT_CHARACTERS);
  return stripVTControlCharacters(text.replace(MARKS, "")).replaceAll("\r\n", "\n").trim();
}
