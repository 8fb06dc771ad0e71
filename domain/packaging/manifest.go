// Package packaging holds the rules for packages: agents that Parley builds, starts and keeps running.
package packaging

import (
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/redact"
)

// ManifestFile is what makes a folder a package.
const ManifestFile = "parley.yaml"

// OwnProgram stands for the server's own binary in a command, wherever that is installed.
const OwnProgram = "parley"

// The variables that Parley gives each process.
const (
	URLVariable     = "PARLEY_URL"
	TokenVariable   = "PARLEY_TOKEN"
	ProgramVariable = "PARLEY_BIN"
	DataVariable    = "PARLEY_PACKAGE_DATA"
)

const (
	// MaxItems bounds each list of a manifest.
	MaxItems = 256

	maxVersionBytes     = 64
	maxDescriptionBytes = 1000
	maxSettingBytes     = 4 << 10
)

// A package's name, a colon and a variable's name together must fit the name of a secret.
var (
	packageName  = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,39}$`)
	variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]{0,58}$`)
)

var isPath = regexp.MustCompile(`^\S*[/\\]`)

// Manifest is what a package says of itself, and all that it asks for.
type Manifest struct {
	Name         string            `json:"name" doc:"Also the id of its agent."`
	Version      string            `json:"version"`
	Description  string            `json:"description,omitzero"`
	Build        [][]string        `json:"build,omitzero" doc:"Commands, each a list of arguments."`
	Run          []string          `json:"run"`
	Capabilities []string          `json:"capabilities,omitzero" doc:"All that its agent may hold."`
	Secrets      []WantedSecret    `json:"secrets,omitzero"`
	Env          map[string]string `json:"env,omitzero" doc:"Its settings, with their defaults."`
	Tools        []string          `json:"tools,omitzero" doc:"The gateway's servers that it may use."`
}

// WantedSecret is a variable whose value is a secret.
type WantedSecret struct {
	Name        string `json:"name"`
	Description string `json:"description,omitzero"`
	Optional    bool   `json:"optional,omitzero"`
}

// Check names the field at fault as a path, such as secrets.2.
func (m Manifest) Check() error {
	checks := []error{
		checkName(m.Name),
		checkVersion(m.Version),
		event.CheckProse("description", m.Description, maxDescriptionBytes),
		checkCommand("run", m.Run),
		checkSettings(m.Env),
	}
	for _, name := range slices.Sorted(maps.Keys(m.Env)) {
		checks = append(checks, checkNoCredential("env."+name, m.Env[name]))
	}
	for i, command := range m.Build {
		checks = append(checks, checkCommand(item("build", i), command))
	}
	for i, capability := range m.Capabilities {
		checks = append(checks, access.CheckName(item("capabilities", i), capability))
	}
	for i, server := range m.Tools {
		checks = append(checks, access.CheckName(item("tools", i), server))
	}
	for i := range m.Secrets {
		checks = append(checks, m.checkSecret(i))
	}
	return fault.First(checks...)
}

func item(list string, index int) string { return list + "." + strconv.Itoa(index) }

func checkName(name string) error {
	switch {
	case name == "":
		return fault.InvalidField.At("name", "is required")
	case !packageName.MatchString(name):
		return fault.InvalidField.At("name", "%.60q must be 1 to 40 of A-Z a-z 0-9 _ -, and begin with a letter or a digit", name)
	default:
		return nil
	}
}

func checkVersion(version string) error {
	if version == "" {
		return fault.InvalidField.At("version", "is required")
	}
	return event.CheckLine("version", version, maxVersionBytes)
}

func checkCommand(field string, command []string) error {
	switch {
	case len(command) == 0 || command[0] == "":
		return fault.InvalidField.At(field, "must name a program, as in [python3, agent.py]")
	case strings.Contains(command[0], " ") && !isPath.MatchString(command[0]):
		return fault.InvalidField.At(field, "%.80q is taken for one program; write each command as a list of its words, as in [npm, install]", command[0])
	case strings.ContainsRune(strings.Join(command, ""), 0):
		return fault.InvalidField.At(field, "must not contain a NUL")
	default:
		return nil
	}
}

func (m Manifest) checkSecret(index int) error {
	field, wanted := item("secrets", index), m.Secrets[index]
	if _, isSetting := m.Env[wanted.Name]; isSetting {
		return fault.InvalidField.At(field, "%s is in env too", wanted.Name)
	}
	if slices.ContainsFunc(m.Secrets[:index], func(other WantedSecret) bool { return other.Name == wanted.Name }) {
		return fault.InvalidField.At(field, "%s is there twice", wanted.Name)
	}
	return fault.First(checkVariable(field, wanted.Name), event.CheckProse(field+".description", wanted.Description, maxDescriptionBytes))
}

func checkVariable(field, name string) error {
	switch {
	case !variableName.MatchString(name):
		return fault.InvalidField.At(field, "%.80q must be a variable's name: 1 to 59 of A-Z a-z 0-9 _, with no digit first", name)
	case slices.Contains([]string{URLVariable, TokenVariable, ProgramVariable, DataVariable}, strings.ToUpper(name)):
		return fault.InvalidField.At(field, "%s is set by Parley", name)
	default:
		return nil
	}
}

// checkNoCredential goes by the value alone, since a name such as AUTH_URL says too little to refuse a package for.
func checkNoCredential(field, value string) error {
	var inspection redact.Inspection
	inspection.Strike(value)
	isKey := slices.ContainsFunc(inspection.Findings, func(found redact.Finding) bool { return found.Category == redact.Key })
	hasPassword := false
	if address, err := url.Parse(value); err == nil {
		_, hasPassword = address.User.Password()
	}
	if isKey || hasPassword {
		return fault.InvalidField.At(field, "holds a credential, and the manifest is recorded for good; list the variable under secrets")
	}
	return nil
}

func checkSettings(env map[string]string) error {
	if len(env) > MaxItems {
		return fault.InvalidField.At("env", "has %d variables; the limit is %d", len(env), MaxItems)
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if err := fault.First(checkVariable("env."+name, name), event.CheckProse("env."+name, env[name], maxSettingBytes)); err != nil {
			return err
		}
	}
	return nil
}

// Beyond lists what it asks for and another does not.
func (m Manifest) Beyond(other Manifest) (gains []string) {
	for _, capability := range m.Capabilities {
		if !slices.Contains(other.Capabilities, capability) {
			gains = append(gains, "the capability "+capability)
		}
	}
	for _, wanted := range m.Secrets {
		if !other.wantsSecret(wanted.Name) {
			gains = append(gains, "the secret "+wanted.Name)
		}
	}
	for _, server := range m.Tools {
		if !slices.Contains(other.Tools, server) {
			gains = append(gains, "the server "+server)
		}
	}
	return gains
}

// Programs lists those that the server must have on its PATH.
func (m Manifest) Programs() (names []string) {
	for _, command := range slices.Concat(m.Build, [][]string{m.Run}) {
		if name := command[0]; name != OwnProgram && !strings.ContainsAny(name, `/\`) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func (m Manifest) wantsSecret(variable string) bool {
	return slices.ContainsFunc(m.Secrets, func(wanted WantedSecret) bool { return wanted.Name == variable })
}
