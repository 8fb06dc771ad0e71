// Package e2e tests the real parley binary from the outside, over its public
// interfaces. Each test starts a server of its own on loopback.
package e2e
