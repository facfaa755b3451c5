/** The side view: this project's sessions, from every device. */

import * as vscode from "vscode";
import { ask, projectFolder } from "./program";
import { type Device, facts, reason, silence, unlinked, when } from "./words";

interface Session {
  ref: string;
  source: string;
  title: string;
  ended?: string | null;
  parent?: string | null;
}

const MOST = 200;

export class Sessions implements vscode.TreeDataProvider<Session> {
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChangeTreeData = this.changed.event;
  readonly view = vscode.window.createTreeView("memspace.sessions", { treeDataProvider: this });
  private folder?: string;

  refresh(): void {
    this.changed.fire();
  }

  /** In a workspace of several folders, the project is that of the file in view. */
  follow(file?: vscode.Uri): void {
    if (file && vscode.workspace.getWorkspaceFolder(file) && projectFolder(file) !== this.folder) {
      this.refresh();
    }
  }

  async getChildren(): Promise<Session[]> {
    const folder = (this.folder = projectFolder());
    if (!folder || !vscode.workspace.isTrusted) {
      this.view.message = `${folder ? "Trust this" : "Open a"} folder to see its sessions.`;
      return [];
    }
    try {
      const { sessions, devices } = await ask<{ sessions: Session[]; devices: Device[] }>(
        "sessions",
        ["--here", "--limit", String(MOST)],
        { folder },
      );
      const none = sessions.length ? "" : "No sessions in this project.";
      const more = sessions.length < MOST ? "" : `The latest ${String(MOST)}. Search finds others.`;
      this.view.message = unlinked(facts(none, more, silence(devices)));
      return sessions;
    } catch (error) {
      this.view.message = reason(error);
      return [];
    }
  }

  getTreeItem(session: Session): vscode.TreeItem {
    const device = session.ref.split("/")[0] ?? "";
    const kind = session.parent ? "subagent" : "";
    const description = facts(device, session.source, kind, when(session.ended));
    return Object.assign(new vscode.TreeItem(session.title || session.ref), {
      id: session.ref,
      description,
      tooltip: `${session.title}\n${description}`,
      iconPath: new vscode.ThemeIcon("comment-discussion"),
      command: { title: "Read", command: "memspace.read", arguments: [session] },
    });
  }
}
