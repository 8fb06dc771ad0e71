package packaging

import (
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
)

const maxSourceBytes = 2000

// SourceKind is a kind of place that packages come from.
type SourceKind string

// The kinds of source.
const (
	FromCatalogue SourceKind = "catalogue"
	FromFolder    SourceKind = "folder"
	FromGit       SourceKind = "git"
)

// Source is where a package's files are.
type Source struct {
	Location  string `json:"source,omitzero" doc:"A name in the catalogue, a git URL, or the absolute path of a folder on the server. An upgrade goes by the installed one if this is left out."`
	Ref       string `json:"ref,omitzero" doc:"For git: a branch, a tag or a commit."`
	Subfolder string `json:"subfolder,omitzero" doc:"Where in the source parley.yaml is. All of the source is at hand for the build."`
}

var (
	// gitHost matches a git URL up to its path, with a scheme or as in git@host:path.
	gitHost      = regexp.MustCompile(`^(?:(?:https?|ssh|git|file)://[^/]*/|\w[\w.-]*@\w[\w.-]*:)`)
	absolutePath = regexp.MustCompile(`^(?:/|[A-Za-z]:[\\/]|\\\\)`)
	gitRef       = regexp.MustCompile(`^\w[\w./+-]*$`)
)

// Kind tells the kinds apart by their spelling.
func (s Source) Kind() SourceKind {
	switch {
	case gitHost.MatchString(s.Location):
		return FromGit
	case absolutePath.MatchString(s.Location):
		return FromFolder
	default:
		return FromCatalogue
	}
}

// String spells a source as it can be typed.
func (s Source) String() string {
	text := s.Location
	if s.Ref != "" {
		text += "@" + s.Ref
	}
	if s.Subfolder != "" {
		text += "//" + s.Subfolder
	}
	return text
}

// Normal takes a ref and a subfolder out of a git URL, as in URL@ref//subfolder or URL//subfolder@ref, and checks the whole.
func (s Source) Normal() (Source, error) {
	if host := gitHost.FindString(s.Location); host != "" {
		repository, subfolder, _ := strings.Cut(s.Location[len(host):], "//")
		repository, ref, hasRef := strings.Cut(repository, "@")
		if !hasRef {
			subfolder, ref, _ = strings.Cut(subfolder, "@")
		}
		if ref != "" && s.Ref != "" || subfolder != "" && s.Subfolder != "" {
			return s, fault.InvalidField.At("source", "has a ref or a subfolder that is also given apart from it")
		}
		s = Source{Location: host + repository, Ref: s.Ref + ref, Subfolder: s.Subfolder + subfolder}
	}
	if s.Subfolder = path.Clean(strings.ReplaceAll(s.Subfolder, `\`, "/")); s.Subfolder == "." {
		s.Subfolder = ""
	}
	return s, fault.First(event.CheckLine("source", s.Location, maxSourceBytes), s.checkLocation(), s.checkRef(), s.checkSubfolder())
}

func (s Source) checkLocation() error {
	switch {
	case s.Location == "":
		return fault.InvalidField.At("source", "is required")
	case s.Kind() == FromGit && holdsCredential(s.Location):
		return fault.InvalidField.At("source", "must not hold a login or a query, since it is recorded; give git on the server a credential helper or an SSH key")
	case s.Kind() == FromCatalogue && !packageName.MatchString(s.Location):
		return fault.InvalidField.At("source", "is not a name in the catalogue, a git URL or the absolute path of a folder")
	default:
		return nil
	}
}

// holdsCredential allows only SSH's user name. Over HTTP a name alone is often a token.
func holdsCredential(location string) bool {
	if !strings.Contains(location, "://") {
		return false
	}
	parsed, err := url.Parse(location)
	if err != nil {
		return strings.ContainsAny(location, "@?")
	}
	_, hasPassword := parsed.User.Password()
	return hasPassword || parsed.RawQuery != "" || parsed.User != nil && parsed.Scheme != "ssh"
}

func (s Source) checkRef() error {
	switch {
	case s.Ref == "":
		return nil
	case s.Kind() != FromGit:
		return fault.InvalidField.At("ref", "is only for a git URL; a local repository is one as file:///PATH")
	case len(s.Ref) > maxSourceBytes || !gitRef.MatchString(s.Ref):
		return fault.InvalidField.At("ref", "%.100q is not a branch, a tag or a commit", s.Ref)
	default:
		return nil
	}
}

func (s Source) checkSubfolder() error {
	switch first, _, _ := strings.Cut(s.Subfolder, "/"); {
	case s.Subfolder != "" && s.Kind() == FromCatalogue:
		return fault.InvalidField.At("subfolder", "is not for the catalogue")
	case first == ".." || absolutePath.MatchString(s.Subfolder):
		return fault.InvalidField.At("subfolder", "%.100q leaves the source's folder", s.Subfolder)
	default:
		return event.CheckLine("subfolder", s.Subfolder, maxSourceBytes)
	}
}
