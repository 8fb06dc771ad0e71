package packagehost

import (
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley"
	"github.com/parley/parley/domain/packaging"
)

const (
	least = "name: a\nversion: 1\nrun: [x]\n"
	full  = `name: greeter
version: 1.10
description: |
  Greets Zoë.
build:
  - [npm, ci]
  - [npm, run, build]
run: [node, agent.js, 007]
capabilities: [greeting]
secrets:
  - KEY
  - {name: TOKEN, description: For posts., optional: true}
env: {DEBUG: no, EMPTY: }
tools: [files]
`
)

func TestAManifestReadsAlikeHoweverItWasSaved(t *testing.T) {
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(full)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for name, content := range map[string]string{
		"clean": full, "CRLF": strings.ReplaceAll(full, "\n", "\r\n"), "CR": strings.ReplaceAll(full, "\n", "\r"), "BOM": "\ufeff" + full,
		"UTF-16": string(wide), "blank lines": "\n\n" + full + "\n\n", "markers": "---\n" + full + "---\n", "no last line end": strings.TrimSpace(full),
	} {
		m, err := parseManifest([]byte(content))
		require.NoError(t, err, name)
		assert.Equal(t, packaging.Manifest{
			Name: "greeter", Version: "1.10", Description: "Greets Zoë.",
			Build: [][]string{{"npm", "ci"}, {"npm", "run", "build"}}, Run: []string{"node", "agent.js", "007"},
			Capabilities: []string{"greeting"}, Tools: []string{"files"}, Env: map[string]string{"DEBUG": "no", "EMPTY": ""},
			Secrets: []packaging.WantedSecret{{Name: "KEY"}, {Name: "TOKEN", Description: "For posts.", Optional: true}},
		}, m, name)
	}
}

var badManifests = map[string]string{
	"":                                "is empty",
	"- a":                             "must be keys with values",
	"name: a\nrun: [x]":               "version: is required",
	"name: a\nversion: 1":             "run: must name a program",
	"name: a/b\nversion: 1\nrun: [x]": `line 1: name: "a/b" must be`,
	"name: a\nversion: 1\nrun: python agent.py":             "line 3: run: must be a list of arguments",
	least + "Build: [x]":                                    "line 4: Build: is an unknown key; the keys are build,",
	least + "name: b":                                       "line 4: name: is there twice",
	least + "build:\n  - [x]\n  - make all":                 "line 6: build.1: must be a list of arguments",
	least + "secrets:\n  - A\n  - A":                        "line 6: secrets.1: A is there twice",
	least + "secrets:\n  - {name: A, value: b}":             "line 5: secrets.0.value: is an unknown key",
	least + "secrets: [{name: A, optional: [1]}]":           "must be true or false",
	least + "secrets: [A]\nenv: {A: b}":                     "line 4: secrets.0: A is in env too",
	least + "env:\n  parley_token: x":                       "line 5: env.parley_token: parley_token is set by Parley",
	least + "env:\n  A=B: x":                                "must be a variable's name",
	least + "tools: &a [x]\ncapabilities: *a":               "line 5: capabilities: is an alias",
	least + "\ttools: []":                                   "line 4: is indented with a tab",
	"```yaml\n" + least + "```":                             "line 1: is a Markdown fence",
	"name:\u00a0a\nversion: 1":                              "line 1: has a no-break space",
	least + "build:\n  - npm install\n  - npm test":         `line 5: build.0: "npm install" is taken for one program`,
	least + "env:\n  KEY: sk_live_abcdefghijklmnopqrstuvwx": "line 5: env.KEY: holds a credential",
	least + "env:\n  DB: postgres://app:hunter2@db/app":     "line 5: env.DB: holds a credential",
	least + "---\n" + least:                                 "more than one document",

	least + "tools: [" + strings.Repeat("a,", 257) + "]": "has 257 items; the limit is 256",
}

func TestAMistakeInAManifestIsNamedWithItsLine(t *testing.T) {
	for content, cause := range badManifests {
		_, err := parseManifest([]byte(content))
		assert.ErrorContains(t, err, cause, content)
	}
}

func FuzzParseManifest(f *testing.F) {
	f.Add([]byte(full))
	for content := range badManifests {
		f.Add([]byte(content))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		m, err := parseManifest(content)
		if err != nil {
			require.ErrorContains(t, err, packaging.ManifestFile)
			return
		}
		require.NoError(t, m.Check())
	})
}

func TestEveryPackageOfTheCatalogueHasItsOwnNameAndSaysWhatItDoes(t *testing.T) {
	catalogue := Catalogue{Files: parley.Catalogue}
	entries, err := catalogue.entries()
	require.NoError(t, err)
	require.NotEmpty(t, entries)
	for _, entry := range entries {
		found, err := catalogue.find(entry.manifest.Name)
		require.NoError(t, err)
		assert.Equal(t, entry.folder, found.folder)
		assert.NotEmpty(t, entry.manifest.Description, entry.folder)
	}
}
