package doctor

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"stet/engine/store"
	"stet/fs/client"
	"stet/fs/frontend"
	"stet/fs/hook"
	"stet/fs/workspace"
	"stet/platform"
	"stet/platform/pathutil"
	"stet/policy"
)

// Verdict is the severity of a [Finding].
type Verdict string

// The verdicts. Only a fault means that something does not work.
const (
	VerdictOK    Verdict = "ok"
	VerdictNote  Verdict = "note"
	VerdictFault Verdict = "fault"
)

// Finding is the result of one check.
type Finding struct {
	Check   string  `json:"check"`
	Verdict Verdict `json:"verdict"`
	Text    string  `json:"text"`
}

type findingList []Finding

// addResult adds a fault for err or, if err is nil, successText.
func (l *findingList) addResult(check string, err error, successText string) {
	if err != nil {
		*l = append(*l, Finding{check, VerdictFault, err.Error()})
	} else {
		*l = append(*l, Finding{check, VerdictOK, successText})
	}
}

// addNote adds text, unless it is empty.
func (l *findingList) addNote(check, text string) {
	if text != "" {
		*l = append(*l, Finding{check, VerdictNote, text})
	}
}

// RunChecks checks that stet can protect the workspace. It changes neither the workspace nor its history.
func RunChecks(ctx context.Context, location *workspace.Location) []Finding {
	var findings findingList
	status := client.GetStatus(location)
	if status.Dead {
		text := "the server has died; clear its mount with `stet unmount " + policy.Quote(location.Mount.Point) + "`"
		findings = append(findings, Finding{"workspace", VerdictFault, text})
	} else {
		findings = checkConfiguration(location)
	}
	findings.addResult("store", checkWritable(location.Home), location.Home+" can be written")
	findings.addNote("store", describeCrossDeviceStore(location))
	findings.addNote("store", status.Warning)
	for _, warning := range hook.FindRemovedHooks(location) {
		findings = append(findings, Finding{Check: "hook", Verdict: VerdictFault, Text: warning})
	}
	if client.FindEnclosingRun() != nil {
		findings.addNote("layers", "they cannot be tested from inside a run; run `stet doctor` outside it")
		return findings
	}
	findings.addResult("mount", runRoundTrip(ctx, "--no-guard"), "a canary was deleted through the mount, and restored")
	if frontend.HasGuard {
		err := runRoundTrip(ctx, "--no-mount")
		findings.addResult("guard", err, "a canary was deleted under the guard, and restored")
	}
	err := runRoundTrip(ctx, "--no-mount", "--no-guard")
	findings.addResult("snapshot", err, "a canary was deleted after a snapshot, and restored")
	findings = append(findings, checkAgents(ctx, location)...)
	if frontend.CheckAvailable() == nil {
		findings = append(findings, checkMountRestrictions(location)...)
	}
	return findings
}

// checkConfiguration reports an invalid configuration, or else each entry that protects nothing.
func checkConfiguration(location *workspace.Location) (findings findingList) {
	const check = "configuration"
	rules, err := client.LoadRules(location)
	if err == nil {
		findings.addNote(check, client.DescribeRetainedProtection(location))
		for _, entry := range rules.Unmatched {
			findings.addNote(check, fmt.Sprintf("protect %q matches nothing at present; "+
				"check its spelling (a relative path starts at %s)", entry, location.Root))
		}
	}
	if len(findings) == 0 {
		findings.addResult(check, err, "it is valid")
	}
	return findings
}

func checkMountRestrictions(location *workspace.Location) (findings findingList) {
	if location.Mount == nil && !location.IsMissing {
		if err := location.CheckMountable(location.RunMountPoint()); err != nil {
			findings.addNote("workspace", "`stet run` would not mount here: "+err.Error())
		}
	}
	if frontend.HasGuard && !frontend.CanAllowOther() {
		findings.addNote("docker", "without allow_other, root and Docker cannot enter your mounts, so a Compose "+
			"project gets the guard alone; to let them in, add the line user_allow_other to /etc/fuse.conf")
	}
	if os.Geteuid() > 0 && pathutil.Exists("/etc/apparmor.d/fusermount3") {
		findings.addNote("apparmor", "AppArmor limits where fusermount3 may mount; keep projects below your home "+
			"directory, or allow the path in /etc/apparmor.d/local/fusermount3")
	}
	return findings
}

// checkWritable fails unless path, or its nearest existing ancestor, is a writable directory.
func checkWritable(path string) error {
	for path = range pathutil.Ancestors(path) {
		if pathutil.Exists(path) {
			break
		}
	}
	directory, err := platform.OpenDir(path)
	if err == nil {
		defer directory.Close()
		err = directory.CheckWritable(".")
	}
	if err != nil {
		return fmt.Errorf("cannot write %s: %w; set STET_HOME to a directory of your own", path, err)
	}
	return nil
}

// describeCrossDeviceStore returns the consequence if the store is on another filesystem than the workspace, or "".
func describeCrossDeviceStore(location *workspace.Location) string {
	mountPoint := findMountPoint(location.Root)
	if mountPoint == findMountPoint(location.Home) {
		return ""
	}
	highestWritable := ""
	for directory := range pathutil.Ancestors(location.Root) {
		if pathutil.IsWithin(directory, mountPoint) && checkWritable(directory) == nil {
			highestWritable = directory
		}
	}
	const prefix = "it is on another filesystem than the workspace, so "
	if highestWritable == "" || highestWritable == location.Root {
		return prefix + "it must copy each deleted file, which takes time and disk space; to avoid that, " +
			"set STET_HOME to a directory on the workspace's filesystem, outside the workspace"
	}
	return prefix + "deleted files are moved to a .stet-UID directory in " + highestWritable
}

// findMountPoint returns the mount point of the filesystem that stores path. It ignores stet's own mounts.
func findMountPoint(path string) string {
	mounts, _ := platform.Mounts()
	point := filepath.VolumeName(path) + string(filepath.Separator)
	for _, mount := range mounts {
		isOwn := store.IsOwnMount(mount)
		if !isOwn && pathutil.IsWithin(path, mount.Point) && pathutil.IsWithin(mount.Point, point) {
			point = mount.Point
		}
	}
	return point
}
