// Package starter writes a new agent that runs as it is.
package starter

import (
	"bytes"
	"embed"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"text/template"

	"golang.org/x/mod/module"
)

//go:embed go python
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
		return fmt.Errorf("--lang %q is not go or python", language)
	}
	if err := os.Mkdir(dir, 0o777); err != nil {
		return err
	}
	for _, file := range files.Templates() {
		var content bytes.Buffer
		if err := file.Execute(&content, p); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, strings.TrimSuffix(file.Name(), ".tmpl")), content.Bytes(), 0o666); err != nil {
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
