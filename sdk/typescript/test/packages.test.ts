import assert from "node:assert/strict";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { Mesh, until } from "./mesh.ts";

const { admin } = await Mesh.start("--allow-exec");

test("the client manages a package", async (t) => {
  const source = mkdtempSync(join(tmpdir(), "package-"));
  t.after(() => rmSync(source, { recursive: true }));
  const release = async (version) => {
    writeFileSync(join(source, "parley.yaml"), `name: idler\nversion: ${version}\nrun: [/bin/sh, -c, "echo up; exec sleep 600"]`);
    return { source, digest: (await admin.planPackage({ source })).digest };
  };
  await admin.installPackage("idler", { ...(await release(1)), stopped: true });
  assert.equal((await admin.awaitPackage("idler")).status, "stopped");
  await admin.upgradePackage("idler", await release(2));
  assert.equal((await admin.awaitPackage("idler")).release.manifest.version, "2");

  await admin.startPackage("idler");
  await until(async () => (await admin.packageLog("idler")).items.some(({ text }) => text === "up"));
  await admin.stopPackage("idler");
  assert.equal((await admin.awaitPackage("idler")).status, "stopped");
  await admin.uninstallPackage("idler");
  assert.deepEqual(await Array.fromAsync(admin.packages()), []);
});
