package packagehost

import (
	"os"
	"slices"
	"strings"
)

// Of the server's own variables, a program gets only those that say how this machine works. A name that ends in * is a prefix.
var (
	machineVariables = []string{"LANG", "LC_*", "TZ", "TMPDIR", "SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS"}
	proxyVariables   = []string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"}
	buildVariables   = []string{
		"GOPROXY", "GOPRIVATE", "GONOPROXY", "GONOSUMDB", "GOSUMDB", "GOFLAGS", "GOPATH", "GOROOT", "GOCACHE", "GOMODCACHE", "GOTOOLCHAIN", "CGO_ENABLED",
		"PIP_*", "NPM_CONFIG_*", "XDG_CACHE_HOME", "XDG_CONFIG_HOME",
	}
)

// toolEnvironment is for git and for builds, which reach out as the machine's owner would.
func toolEnvironment(more ...string) map[string]string {
	return ownVariables(slices.Concat(machineVariables, proxyVariables, more))
}

// ownVariables ignores letter case, as proxies and npm do.
func ownVariables(names []string) map[string]string {
	env := map[string]string{}
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		matches := func(pattern string) bool {
			prefix, isPrefix := strings.CutSuffix(pattern, "*")
			return strings.EqualFold(name, pattern) || isPrefix && strings.HasPrefix(strings.ToUpper(name), prefix)
		}
		if slices.ContainsFunc(names, matches) {
			env[name] = value
		}
	}
	return env
}
