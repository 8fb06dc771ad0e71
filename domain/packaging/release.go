package packaging

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/secret"
)

// Contents is what was found at a source.
type Contents struct {
	Source
	Commit   string   `json:"commit,omitzero" doc:"If the source is a git repository, or a folder in one."`
	Modified bool     `json:"modified,omitzero" doc:"The folder differs from that commit."`
	Digest   string   `json:"digest" doc:"A hash of all the files."`
	Manifest Manifest `json:"manifest"`
}

// Release is some contents, as an admin has set them up.
type Release struct {
	ID string `json:"id"`
	Contents
	Env     map[string]string `json:"env,omitzero" doc:"The settings that an admin gave, which override the manifest's."`
	Secrets map[string]string `json:"secrets,omitzero" doc:"For each variable, the name of the secret that fills it."`
}

// Settings is what an admin gives a package.
type Settings struct {
	Env     map[string]string `json:"env,omitzero" doc:"They override the manifest's, and last through upgrades. One that looks like a credential is kept as a secret."`
	Secrets map[string]string `json:"secrets,omitzero" doc:"Values by variable, which are stored as secrets of this package."`
}

// OwnSecret names the secret that is kept for one package's variable.
func OwnSecret(pkg, variable string) string { return pkg + ":" + variable }

// Exists is false for the zero Release.
func (r Release) Exists() bool { return r.ID != "" }

// Environment returns its settings that have a value.
func (r Release) Environment() map[string]string {
	env := map[string]string{}
	maps.Copy(env, r.Manifest.Env)
	maps.Copy(env, r.Env)
	maps.DeleteFunc(env, func(name, value string) bool { return value == "" || r.Secrets[name] != "" })
	return env
}

// SameAs reports whether the two would build and run alike.
func (r Release) SameAs(other Release) bool {
	return r.Source == other.Source && r.Commit == other.Commit && r.Digest == other.Digest &&
		maps.Equal(r.Env, other.Env) && maps.Equal(r.Secrets, other.Secrets)
}

// Accepts reports whether contents that were fetched again may be built as this release. The catalogue
// changes with the server, and is as trusted as that, so there it is enough that they ask for the same.
func (r Release) Accepts(found Contents) bool {
	if r.Kind() != FromCatalogue {
		return found.Digest == r.Digest
	}
	found.Manifest.Version, found.Manifest.Description = r.Manifest.Version, r.Manifest.Description
	return reflect.DeepEqual(found.Manifest, r.Manifest)
}

// Sorted moves each setting that is a secret of the manifest, or that looks like one, to the secrets.
func (s Settings) Sorted(m Manifest) (Settings, error) {
	sorted := Settings{Env: map[string]string{}, Secrets: map[string]string{}}
	for _, name := range slices.Sorted(maps.Keys(s.Secrets)) {
		if !m.wantsSecret(name) {
			return s, fault.InvalidField.At("secrets", "%s asks for no secret %.80q", m.Name, name)
		}
		sorted.Secrets[name] = s.Secrets[name]
	}
	for name, value := range s.Env {
		if err := checkVariable("env."+name, name); err != nil {
			return s, err
		}
		if m.wantsSecret(name) || secret.LooksSecret(name, value) {
			sorted.Secrets[name] = value
		} else {
			sorted.Env[name] = value
		}
	}
	return sorted, checkSettings(sorted.Env)
}

// SetUp returns the release of some contents, with sorted settings laid over those of the release before.
// A variable is filled by the package's own secret, or else by the one that filled it before, or else by the mesh's of that name.
func SetUp(id string, contents Contents, given Settings, before Release, store secret.Store) Release {
	name := contents.Manifest.Name
	r := Release{ID: id, Contents: contents, Env: map[string]string{}, Secrets: map[string]string{}}
	maps.Copy(r.Env, before.Env)
	maps.Copy(r.Env, given.Env)
	for variable, stored := range before.Secrets {
		_, isPlainNow := given.Env[variable]
		if wasSetting := !before.Manifest.wantsSecret(variable); wasSetting && !isPlainNow {
			r.Secrets[variable] = stored
		}
	}
	for _, wanted := range contents.Manifest.Secrets {
		switch {
		case store.Has(before.Secrets[wanted.Name]):
			r.Secrets[wanted.Name] = before.Secrets[wanted.Name]
		case store.Has(wanted.Name):
			r.Secrets[wanted.Name] = wanted.Name
		default:
			r.Secrets[wanted.Name] = OwnSecret(name, wanted.Name)
		}
	}
	r.Secrets = r.SecretsIn(store)
	for variable := range given.Secrets {
		r.Secrets[variable] = OwnSecret(name, variable)
	}
	maps.DeleteFunc(r.Env, func(variable, _ string) bool { return r.Secrets[variable] != "" })
	return r
}

// SecretsIn names the secret that fills each variable now. The package's own comes first, even if it was set after the release.
func (r Release) SecretsIn(store secret.Store) map[string]string {
	names := maps.Clone(r.Secrets)
	for variable := range names {
		if own := OwnSecret(r.Manifest.Name, variable); store.Has(own) {
			names[variable] = own
		}
	}
	return names
}

// CheckSecrets refuses a release that lacks a secret which it cannot do without.
func (r Release) CheckSecrets(store secret.Store) error {
	var missing []string
	for _, wanted := range r.Manifest.Secrets {
		if !wanted.Optional && !store.Has(r.Secrets[wanted.Name]) {
			missing = append(missing, wanted.Name)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	return fault.InvalidField.At("secrets", "%s needs %s; set each with 'parley secrets set', as in 'parley secrets set %s'",
		r.Manifest.Name, strings.Join(missing, ", "), r.Secrets[missing[0]])
}

func (r Release) needs(name string) bool {
	return slices.ContainsFunc(r.Manifest.Secrets, func(wanted WantedSecret) bool { return !wanted.Optional && r.Secrets[wanted.Name] == name })
}
