package onlycopy

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"hash"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"stet/engine/format"
)

const (
	// gitTimeout bounds one git command, which may have to read a long history.
	gitTimeout = 3 * time.Second
	// Up to these totals, hashing every candidate is faster than listing the sizes of a repository's objects.
	maxUnfilteredFiles = 500
	maxUnfilteredBytes = 16 << 20
)

// repositoryLocator finds the work tree that contains a directory.
type repositoryLocator struct {
	root      string
	workTrees map[format.Path]string
}

func newRepositoryLocator(root string) *repositoryLocator {
	return &repositoryLocator{root: root, workTrees: map[format.Path]string{}}
}

// find returns the nearest directory at or above directory that has a .git, or "".
func (l *repositoryLocator) find(directory format.Path) string {
	workTree, isCached := l.workTrees[directory]
	if isCached {
		return workTree
	}
	absolutePath := directory.In(l.root)
	if _, err := os.Lstat(filepath.Join(absolutePath, ".git")); err == nil {
		workTree = absolutePath
	} else if parent := filepath.Dir(absolutePath); parent != absolutePath {
		workTree = l.find(format.PathOf(l.root, parent))
	}
	l.workTrees[directory] = workTree
	return workTree
}

// repository runs git commands that change nothing and use no network.
type repository struct{ directory string }

// scanOutput runs git, and calls visit for each record of its output until that returns false. Records end with
// separator. It returns whether git succeeded.
func (r repository) scanOutput(
	ctx context.Context, input string, separator byte, visit func(record string) bool, args ...string,
) bool {
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	command := exec.CommandContext(ctx, "git", append([]string{"-c", "core.fsmonitor=false"}, args...)...)
	command.Dir = r.directory
	// Variables such as GIT_DIR and GIT_INDEX_FILE would select another repository.
	command.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "GIT_") && !strings.HasPrefix(variable, "GIT_CONFIG")
	})
	command.Env = append(command.Env, "GIT_OPTIONAL_LOCKS=0", "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=none")
	command.Stdin = strings.NewReader(input)
	output, err := command.StdoutPipe()
	if err != nil || command.Start() != nil {
		return false
	}
	reader := bufio.NewReaderSize(output, 64<<10)
	for {
		record, err := reader.ReadBytes(separator)
		if err != nil {
			break
		}
		if !visit(string(bytes.TrimSuffix(record, []byte{separator}))) {
			cancel()
			break
		}
	}
	return command.Wait() == nil
}

// markCommitted sets InGit on the candidates whose content a ref of the repository reaches.
func (r repository) markCommitted(ctx context.Context, candidates []*Candidate) {
	newHash := sha1.New
	config, _ := os.ReadFile(filepath.Join(r.directory, ".git", "config"))
	if bytes.Contains(bytes.ToLower(config), []byte("objectformat = sha256")) {
		newHash = sha256.New
	}
	candidates = r.filterBySize(ctx, candidates)
	ids := make([]string, len(candidates))
	runParallel(ctx, len(candidates), func(index int) { ids[index] = computeObjectID(candidates[index], newHash()) })
	byID := map[string][]*Candidate{}
	var input strings.Builder
	for index, id := range ids {
		if id != "" {
			byID[id] = append(byID[id], candidates[index])
			input.WriteString(id + "\n")
		}
	}
	if len(byID) == 0 {
		return
	}
	r.scanOutput(ctx, input.String(), '\n', func(line string) bool {
		if id, isMissing := strings.CutSuffix(line, " missing"); isMissing {
			delete(byID, id)
		}
		return true
	}, "cat-file", "--buffer", "--batch-check=%(objectname)")
	if len(byID) == 0 {
		return
	}
	// An object that exists may be only staged, or unreachable and about to be pruned.
	r.scanOutput(ctx, "", '\n', func(id string) bool {
		for _, candidate := range byID[id] {
			candidate.Class = InGit
		}
		delete(byID, id)
		return len(byID) > 0
	}, "rev-list", "--all", "--objects", "--in-commit-order", "--no-object-names", "--missing=allow-any")
}

// filterBySize returns at least the candidates that have the size of an object in the repository.
func (r repository) filterBySize(ctx context.Context, candidates []*Candidate) []*Candidate {
	var totalBytes int64
	for _, candidate := range candidates {
		totalBytes += candidate.Size
	}
	if len(candidates) <= maxUnfilteredFiles && totalBytes <= maxUnfilteredBytes {
		return candidates
	}
	hasSize := map[int64]bool{}
	isComplete := r.scanOutput(ctx, "", '\n', func(line string) bool {
		size, _ := strconv.ParseInt(line, 10, 64)
		hasSize[size] = true
		return true
	}, "cat-file", "--buffer", "--batch-all-objects", "--unordered", "--batch-check=%(objectsize)")
	if !isComplete && len(hasSize) > 0 {
		return candidates
	}
	return slices.DeleteFunc(candidates, func(candidate *Candidate) bool {
		return !hasSize[candidate.Size] && !candidate.IsRef
	})
}

// computeObjectID returns the ID that the candidate has as a blob, or the ID that a ref names. It is "" on failure.
func computeObjectID(candidate *Candidate, digest hash.Hash) string {
	if candidate.IsRef {
		id := readPrefix(candidate.Open, 2*digest.Size())
		if strings.Trim(id, "0123456789abcdef") != "" {
			return ""
		}
		return id
	}
	_, _ = fmt.Fprintf(digest, "blob %d\x00", candidate.Size)
	return hashContent(candidate.Open, candidate.Size, digest)
}
