package control_test

import (
	"testing"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/control"
	spec "github.com/parley/parley/domain/domaintest"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/domain/packaging"
	"github.com/parley/parley/domain/secret"
)

func sealed(value string) access.Sealed { return access.Sealed{Ciphertext: "sealed " + value} }

func stored(name string) secret.Set { return secret.Set{Name: name, Value: sealed("value")} }

// clerk is a package that needs the secret KEY.
func clerk(digest string) packaging.Contents {
	return packaging.Contents{Digest: digest, Manifest: packaging.Manifest{Name: "clerk", Secrets: []packaging.WantedSecret{{Name: "KEY"}}}}
}

func requested(id, digest, keyFrom string, given ...secret.Set) packaging.Requested {
	release := packaging.Release{ID: id, Contents: clerk(digest), Env: map[string]string{}, Secrets: map[string]string{"KEY": keyFrom}}
	return packaging.Requested{Name: "clerk", Release: release, NewSecrets: given}
}

func TestDeployments(t *testing.T) {
	deploy := func(r control.DeploymentRequest) decision {
		r.ID = "next"
		return func(s control.State) ([]event.Fact, error) { return s.RequestDeployment(admin, r, sealed) }
	}
	install := deploy(control.DeploymentRequest{Contents: clerk("a")})
	upgrade := deploy(control.DeploymentRequest{Contents: clerk("b"), IsUpgrade: true})
	withKey := deploy(control.DeploymentRequest{Contents: clerk("a"), Settings: packaging.Settings{Env: map[string]string{"KEY": "value"}}})
	fail := func(id string) decision {
		return func(s control.State) ([]event.Fact, error) { return s.FailDeployment("clerk", id, "why"), nil }
	}
	finish := func(s control.State) ([]event.Fact, error) { return s.FinishDeployment("clerk", "first", masterKey) }
	uninstall := func(s control.State) ([]event.Fact, error) { return s.UninstallPackage(admin, "clerk") }
	installing := spec.Facts(stored("KEY"), requested("first", "a", "clerk:KEY", stored("clerk:KEY")))
	installed := spec.With(installing, registered("clerk"), stored("clerk:KEY"), packaging.Deployed{Name: "clerk", ReleaseID: "first"})
	failed := func(id, reason string) packaging.Failed {
		return packaging.Failed{Name: "clerk", ReleaseID: id, Reason: reason}
	}

	spec.Run(t, []scenario{
		{Name: "a secret is missing", When: install, Refused: fault.InvalidField, Field: "secrets"},
		{Name: "another package's secret is no use", Given: spec.Facts(stored("other:KEY")), When: install, Refused: fault.InvalidField, Field: "secrets"},
		{Name: "the mesh's secret is used", Given: spec.Facts(stored("KEY")), When: install, Then: spec.Facts(requested("next", "a", "KEY"))},
		{Name: "a secret that is given as a setting is sealed, and comes before the mesh's", Given: spec.Facts(stored("KEY")), When: withKey,
			Then: spec.Facts(requested("next", "a", "clerk:KEY", stored("clerk:KEY")))},
		{Name: "the name is an agent's", Given: spec.Facts(registered("clerk")), When: withKey, Refused: fault.VersionConflict, Field: "name"},
		{Name: "asking again joins the install", Given: spec.Facts(stored("KEY"), requested("first", "a", "KEY")), When: install},
		{Name: "installing again changes nothing", Given: installed, When: install},
		{Name: "other files need an upgrade", Given: installed, When: deploy(control.DeploymentRequest{Contents: clerk("b")}), Refused: fault.VersionConflict, Field: "name"},
		{Name: "there is nothing to upgrade", Given: installing, When: upgrade, Refused: fault.NotFound, Field: "name"},
		{Name: "a later upgrade takes the place of an open one", Given: spec.With(installed, requested("second", "c", "clerk:KEY")), When: upgrade,
			Then: spec.Facts(failed("second", "a later request took its place"), requested("next", "b", "clerk:KEY"))},
		{Name: "an install that fails sets no secret", Given: installing, When: fail("first"), Then: spec.Facts(failed("first", "why"))},
		{Name: "an earlier agent of that id leaves its owner and its tokens no way in", When: finish,
			Given: spec.With(installing, registered("clerk"), mesh.TokenIssued{AgentID: "clerk", TokenID: "old"}, mesh.Departed{AgentID: "clerk"}),
			Then: spec.Facts(
				mesh.TokenRevoked{AgentID: "clerk", TokenID: "old"}, mesh.Arrived{AgentID: "clerk", Capabilities: list()},
				mesh.Registered{AgentID: "clerk", Capabilities: list(), Signals: []mesh.Signal{}, Transport: "inbox"},
				stored("clerk:KEY"), packaging.Deployed{Name: "clerk", ReleaseID: "first"},
			)},
		{Name: "a failure that comes late ends no other deployment", Given: installing, When: fail("earlier")},
		{Name: "a build that ends after a cancel is not deployed", Given: spec.With(installing, failed("first", "why")), When: finish, Refused: fault.VersionConflict},
		{Name: "an agent took the name during the build", Given: spec.With(installing, registered("clerk")), When: finish, Refused: fault.VersionConflict, Field: "name"},
		{Name: "an uninstall leaves the mesh's secrets", Given: spec.With(installed, mesh.Departed{AgentID: "clerk"}), When: uninstall,
			Then: spec.Facts(secret.Removed{Name: "clerk:KEY"}, packaging.Uninstalled{Name: "clerk"})},
	})
}
