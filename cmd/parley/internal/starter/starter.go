// Package starter writes a new agent that runs as it is.
package starter

import (
	"bytes"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"text/template"

	"golang.org/x/mod/module"
)

//go:embed go python typescript
var templates embed.FS

// Project is what the templates are filled with.
type Project struct {
	// ID is the agent's.
	ID string
	// Checkout is the folder of Parley's source, if the SDK is to come from there.
	Checkout string
	// Version is that of the SDK otherwise.
	Version string
}

// Write makes the folder, which must not exist, and the files of one language in it.
func Write(dir, language string, p Project) error {
	files, err := template.ParseFS(templates, language+"/*.tmpl")
	if err != nil {
		return fmt.Errorf("--lang %q is not go, python or typescript", language)
	}
	if language == "typescript" && p.Checkout == "" && !p.isRelease() {
		return errors.New("this build is no release, and npm cannot take the SDK from a commit; give --checkout the folder of Parley's source")
	}
	contents := map[string][]byte{}
	for _, file := range files.Templates() {
		var content bytes.Buffer
		if err := file.Execute(&content, p); err != nil {
			return err
		}
		contents[strings.TrimSuffix(file.Name(), ".tmpl")] = content.Bytes()
	}
	if err := os.Mkdir(dir, 0o777); err != nil {
		return err
	}
	for name, content := range contents {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o666); err != nil {
			return err
		}
	}
	return nil
}

// CheckoutURL is Checkout as pip takes it.
func (p Project) CheckoutURL() string {
	return (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(p.Checkout), "/")}).String()
}

// Revision is Version as git takes it: a tag, or the commit that a pseudo-version names.
func (p Project) Revision() string {
	if commit, err := module.PseudoVersionRev(p.Version); err == nil {
		return commit
	}
	return p.Version
}

func (p Project) isRelease() bool { return p.Version != "" && !module.IsPseudoVersion(p.Version) }

// NPMSource is where npm gets the SDK, as a JSON string.
func (p Project) NPMSource() (string, error) {
	source := fmt.Sprintf("https://github.com/parley/parley/releases/download/%s/parley-sdk-%s.tgz", p.Version, strings.TrimPrefix(p.Version, "v"))
	if p.Checkout != "" {
		source = "file:" + filepath.ToSlash(p.TypeScriptSDK())
	}
	quoted, err := json.Marshal(source)
	return string(quoted), err
}

// TypeScriptSDK is the folder of that SDK in Checkout.
func (p Project) TypeScriptSDK() string { return filepath.Join(p.Checkout, "sdk", "typescript") }

// StartCommand starts the project, in its folder.
func (p Project) StartCommand(language string) string {
	switch {
	case language == "go":
		return "go mod tidy && go run ."
	case language == "python":
		return "pip install -r requirements.txt && python agent.py"
	case p.Checkout == "":
		return "npm install && npm start"
	default:
		// npm only links a folder, and installs nothing in it.
		quoted := "'" + strings.ReplaceAll(p.TypeScriptSDK(), "'", `'\''`) + "'"
		return "npm ci --prefix " + quoted + " && npm install && npm start"
	}
}
