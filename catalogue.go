// Package parley holds the catalogue's files. It is at the root because a package can embed only what lies below it.
package parley

import "embed"

// Catalogue has the packages that come with Parley, and the SDKs' sources that they are built from.
//
//go:embed LICENSE go.mod go.sum examples packages
//go:embed sdk/go domain/canon domain/codec domain/fault internal/joined internal/textfile
//go:embed sdk/python/pyproject.toml sdk/python/src/parley/*.py sdk/python/src/parley/ai/*.py sdk/python/src/parley/py.typed
//go:embed sdk/typescript/src sdk/typescript/package.json sdk/typescript/package-lock.json sdk/typescript/tsconfig.json
var Catalogue embed.FS
