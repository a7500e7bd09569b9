// A scratch home, in which hosts run with a clean environment.

import { chmod, mkdir, readFile, rm, writeFile } from "node:fs/promises";
import path from "node:path";

import { eventually, run, scratch } from "../support.js";

export async function newHome() {
  const directory = await scratch();
  const within = (name) => path.join(directory, name);
  const env = {
    HOME: directory,
    PATH: [within("bin"), path.dirname(process.execPath), "/usr/bin", "/bin"].join(":"),
    BROWSER: within("bin/xdg-open"),
    LANG: "C.UTF-8",
  };
  const home = {
    env,
    async write(name, content) {
      await mkdir(path.dirname(within(name)), { recursive: true });
      await writeFile(within(name), typeof content === "string" ? content : JSON.stringify(content));
    },
    run(program, args, more = {}) {
      const running = run(program, args, { cwd: directory, env: { ...env, ...more }, timeout: 400_000 });
      running.child.stdin.end();
      return running;
    },
    /** Waits until a host opens a page in the browser, and returns its address. */
    async openedPage() {
      const address = await eventually(() => readFile(within("opened"), "utf8").catch(() => ""), 120);
      await rm(within("opened"));
      return address;
    },
    hasOpenedPage: () => readFile(within("opened")).then(() => true, () => false),
  };
  await home.write("bin/xdg-open", `#!/bin/sh\nprintf %s "$1" >"${within("opened")}"\n`);
  await chmod(env.BROWSER, 0o755);
  return home;
}
