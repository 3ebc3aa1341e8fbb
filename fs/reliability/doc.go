// Package reliability tests stet's guarantees end to end, with the real binary: model tests against a plain directory,
// fault injection, crashes, full disks and power failures. It contains only tests, and may import any package.
//
// Every test is skipped under -short. A test that needs root is skipped without it, unless CI is set.
package reliability
