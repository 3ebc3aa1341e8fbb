package redact

import (
	"slices"
	"strings"
)

const (
	quoting         = `"'\`
	wordTerminators = "\x00 \t\r\n\"';&|<>()"
	// minBearerLength tells a token from an ordinary word or user name.
	minBearerLength = 12
	// minTokenLength is the least number of bytes that follow a token's prefix.
	minTokenLength = 16
	// minProseLength is the least length of a secret in a sentence.
	minProseLength = 6
	// attachedValue marks a flag in passwordFlags whose value follows without a space.
	attachedValue = "VALUE"
)

// passwordFlags lists, by program or subcommand, the flags that take a password although their names do not say so.
var passwordFlags = map[string][]string{
	"curl":         {"-u", "--user", "--proxy-user"},
	"login":        {"-p"},
	"mariadb":      {"-p" + attachedValue},
	"mariadb-dump": {"-p" + attachedValue},
	"mongosh":      {"-p"},
	"mysql":        {"-p" + attachedValue},
	"mysqladmin":   {"-p" + attachedValue},
	"mysqldump":    {"-p" + attachedValue},
	"redis-cli":    {"-a"},
	"sshpass":      {"-p", "-p" + attachedValue},
}

var tokenPrefixes = []string{
	"sk-", "sk_live_", "sk_test_", "rk_live_", "rk_test_", "whsec_", "gsk_", "xai-", "pplx-", "hf_", "r8_",
	"ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "glrt-", "ATATT", "lin_api_", "ntn_",
	"xoxa-", "xoxb-", "xoxp-", "xoxr-", "xoxs-", "xapp-", "SG.", "shpat_", "sbp_", "sb_secret_", "sntrys_",
	"AKIA", "ASIA", "AIza", "ya29.", "GOCSPX-", "dop_v1_", "hvs.", "tskey-", "AGE-SECRET-KEY-",
	"npm_", "pypi-", "dckr_pat_", "eyJ",
}

var (
	// secretSuffixes end the last component of a secret's name, as in PGPASSWORD.
	secretSuffixes = []string{
		"token", "secret", "password", "passwd", "passphrase", "credential", "credentials", "authorization",
		"apikey", "accesskey", "secretkey", "privatekey", "authkey", "storepass", "keypass", "sshpass",
	}
	// secretComponents make a name a secret's only as a whole component, unlike in MONKEY or BYPASS.
	secretComponents = []string{
		"key", "pass", "pw", "pwd", "pat", "auth", "cookie", "bearer", "sig", "passin", "passout",
	}
	// metadataComponents end a name that describes a secret without holding it, as in --password-file.
	metadataComponents = []string{
		"file", "path", "dir", "stdin", "fd", "env", "name", "id", "type", "url", "uri", "endpoint", "host", "sock",
		"user", "username", "length", "size", "count", "limit", "helper", "store", "jar", "mode", "method",
	}
)

// isToken reports whether word has the prefix and the randomness of a well-known token format.
func isToken(word string) bool {
	return len(word) > minTokenLength && slices.ContainsFunc(tokenPrefixes, func(prefix string) bool {
		body, ok := strings.CutPrefix(word, prefix)
		return ok && len(body) >= minTokenLength && hasDigitOrUppercase(body)
	})
}

func hasDigitOrUppercase(text string) bool {
	return strings.ContainsAny(text, "0123456789") || strings.ToLower(text) != text
}

func hasSecretSuffix(component string) bool {
	return slices.ContainsFunc(secretSuffixes, func(suffix string) bool { return strings.HasSuffix(component, suffix) })
}

// isSecretName reports whether a variable, flag, header or key called name holds a secret.
func isSecretName(name string) bool {
	if name == "PWD" || strings.HasPrefix(name, "--no-") {
		return false
	}
	isLast := true
	for rest := name; rest != ""; {
		var component string
		rest, component = cutLastComponent(rest)
		switch {
		case component == "":
			continue
		case isLast && slices.Contains(metadataComponents, component):
			return false
		case slices.Contains(secretComponents, component) && (isLast || component == "key"):
			return true
		case hasSecretSuffix(component):
			return true
		}
		isLast = false
	}
	return false
}

// cutLastComponent splits name before its last snake_case, kebab-case or camelCase component, which it lowercases.
func cutLastComponent(name string) (rest, component string) {
	name = strings.TrimRight(name, "_-.0123456789")
	start := len(name)
	for start > 0 && (isLower(name[start-1]) || isUpper(name[start-1])) {
		start--
		if start > 0 && isUpper(name[start]) && isLower(name[start-1]) {
			break
		}
	}
	return name[:start], strings.ToLower(name[start:])
}

// hasCompoundValue reports whether the value of the header called name contains spaces.
func hasCompoundValue(name string) bool {
	name = strings.ToLower(name)
	return strings.HasSuffix(name, "authorization") || strings.HasSuffix(name, "cookie")
}

// isVariable reports whether text begins with a shell substitution, which shows no secret.
func isVariable(text string) bool {
	name, ok := strings.CutPrefix(text, "$")
	if !ok || strings.HasPrefix(name, "(") {
		return ok
	}
	rest := strings.TrimLeft(name, "{ABCDEFGHIJKLMNOPQRSTUVWXYZ_")
	return rest != name && (rest == "" || strings.IndexByte(`}@\`+wordTerminators, rest[0]) >= 0)
}

func isLower(c byte) bool   { return 'a' <= c && c <= 'z' }
func isUpper(c byte) bool   { return 'A' <= c && c <= 'Z' }
func isBlank(c byte) bool   { return c == ' ' || c == '\t' }
func isQuoting(c byte) bool { return c == '"' || c == '\'' || c == '\\' }

func isWordByte(c byte) bool {
	return isLower(c) || isUpper(c) || '0' <= c && c <= '9' || c == '_' || c == '-' || c == '.'
}
