/** What memspace prints, as read-only plain text in a tab. */

import * as vscode from "vscode";
import { type Call, projectFolder, run } from "./program";
import { busy } from "./words";

export const SCHEME = "memspace";
/** Recorded text is indented, so only memspace's own lines begin with a ref. */
const HEADING = /^(?:[^\s/]+\/[^\s/:]+:)?[a-z][\w-]*\/[a-z0-9]{10}\/\d+(?:\/p\d+)?(?= |$)/;
const LONGEST_NAME = 40;

export class Tabs implements vscode.TextDocumentContentProvider, vscode.CodeLensProvider {
  private readonly texts = new Map<string, string>();
  private readonly changed = new vscode.EventEmitter<vscode.Uri>();
  readonly onDidChange = this.changed.event;

  /** The whole session, at the record or part that the ref names. */
  async read(ref: string): Promise<void> {
    const [, session = ref, record, part] = /^(.*?)(?:\/(\d{1,9})(?:\/(p\d+))?)?$/.exec(ref) ?? [];
    const text = await busy("Reading the session", () => transcript(session));
    const lines = text.split("\n");
    const document = await this.open(lines[0] || session, session, text);
    const place = `${session.slice(session.indexOf(":") + 1)}/${record ?? ""}`;
    const turn = lines.findIndex((each, n) => n > 0 && HEADING.exec(each)?.[0].endsWith(place));
    const inTurn = (each: string, n: number) => n > turn && each.startsWith(`${part ?? ""} `);
    const line = Math.max(0, turn, part && turn > 0 ? lines.findIndex(inTurn) : 0);
    const selection = new vscode.Range(line, 0, line, 0);
    const editor = await vscode.window.showTextDocument(document, { selection });
    editor.revealRange(selection, vscode.TextEditorRevealType.AtTop);
  }

  /** A command's answer, beside the code that it is about. */
  async answer(name: string, words: string[], call: Call): Promise<void> {
    const document = await this.open(name, "", await busy(name, () => printed(words, call)));
    await vscode.window.showTextDocument(document, vscode.ViewColumn.Beside);
  }

  forget(document: vscode.TextDocument): void {
    this.texts.delete(document.uri.toString());
  }

  /** After a reload, a session's tab is filled again. */
  provideTextDocumentContent(uri: vscode.Uri): string | Promise<string> {
    const text = this.texts.get(uri.toString());
    return text ?? (uri.query ? transcript(uri.query) : "This answer was not kept. Ask again.\n");
  }

  provideCodeLenses(document: vscode.TextDocument): vscode.CodeLens[] {
    const lens = (line: number, title: string, command: string, ref: string) =>
      new vscode.CodeLens(document.lineAt(line).range, { title, command, arguments: [{ ref }] });
    const session = document.uri.query;
    if (session) {
      return [
        lens(0, "Resume", "memspace.resume", session),
        lens(0, "Resume in another agent", "memspace.resumeIn", session),
      ];
    }
    const lines = document.getText().split("\n");
    return lines.flatMap((line, n) => {
      const ref = HEADING.exec(line)?.[0];
      return ref ? [lens(n, "Read the session", "memspace.read", ref)] : [];
    });
  }

  private async open(name: string, session: string, text: string): Promise<vscode.TextDocument> {
    // The suffix picks the language, so that a title cannot pick one with a preview.
    const short = name.replace(/[\s/\\]+/g, " ").slice(0, LONGEST_NAME);
    const path = `/${Buffer.from(short).toString().trim()}.memspace`; // with no half character
    const uri = vscode.Uri.from({ scheme: SCHEME, path, query: session });
    const isOpen = (each: vscode.TextDocument) => each.uri.toString() === uri.toString();
    const stale = vscode.workspace.textDocuments.find(isOpen);
    const before = this.texts.get(uri.toString());
    this.texts.set(uri.toString(), text);
    if (stale && before !== text && stale.getText() !== text) {
      await new Promise<void>((resolve) => {
        const done = ({ uri: other }: vscode.TextDocument) => {
          if (other.toString() !== uri.toString()) return;
          for (const each of listening) each.dispose();
          resolve();
        };
        const listening = [
          vscode.workspace.onDidChangeTextDocument(({ document }) => {
            done(document);
          }),
          vscode.workspace.onDidCloseTextDocument(done),
        ];
        this.changed.fire(uri);
      });
    }
    return vscode.workspace.openTextDocument(uri);
  }
}

function transcript(session: string): Promise<string> {
  return printed(["show", "--redacted", "--", session], { folder: projectFolder() });
}

/** Warnings, such as who did not answer, go under the first line of a session, where they show. */
async function printed(words: string[], call: Call): Promise<string> {
  const { out, warnings } = await run(words, call);
  const text = out.replaceAll("\r\n", "\n");
  const notes = warnings && `${warnings.replace(/^/gm, "! ").replaceAll("\r", "")}\n`;
  const after = words[0] === "show" ? text.indexOf("\n") + 1 : 0;
  return text.slice(0, after) + notes + text.slice(after);
}
