// Lets the TypeScript examples import "parley-sdk" from this tree's source, with no build: node --import ../sdk-from-source.ts
// A project of your own installs the package, and needs none of this.

import { existsSync } from "node:fs";
import { registerHooks } from "node:module";
import { pathToFileURL } from "node:url";

const source = new URL("../sdk/typescript/src", import.meta.url).href;
const example = pathToFileURL("package.json").href;

registerHooks({
  resolve(specifier, context, next) {
    if (specifier === "parley-sdk" || specifier.startsWith("parley-sdk/")) {
      const module = specifier.replace("parley-sdk", () => source);
      return next(existsSync(new URL(`${module}.ts`)) ? `${module}.ts` : `${module}/index.ts`, context);
    }
    // The libraries that the SDK needs are among the example's own.
    const isLibraryOfSDK = context.parentURL?.startsWith(source) && !specifier.startsWith(".");
    return next(specifier, isLibraryOfSDK ? { ...context, parentURL: example } : context);
  },
});
