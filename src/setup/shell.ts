import { UsageError } from '../base/errors.ts';

// `cr setup complete` prints one candidate a line: the word, a tab, a description. No script evaluates those lines.
// CR_ALIAS tells cr that it was called as claude.
const SCRIPTS: Record<string, string> = {
  bash: `alias claude='CR_ALIAS=1 cr'
_cr_complete() {
  local word rest
  COMPREPLY=()
  while IFS=$'\\t' read -r word rest; do
    if [[ $word == "\${COMP_WORDS[COMP_CWORD]}"* ]]; then COMPREPLY+=("$word"); fi
  done < <(command cr setup complete -- "\${COMP_WORDS[@]:1:COMP_CWORD-1}" 2>/dev/null)
}
complete -o default -F _cr_complete cr claude
`,
  zsh: `alias claude='CR_ALIAS=1 cr'
_cr_complete() {
  local -a found
  found=(\${(f)"$(command cr setup complete -- "\${(@)words[2,CURRENT-1]}" 2>/dev/null)"})
  found=("\${(@)found/$'\\t'/:}")
  _describe cr found || _files
}
(( $+functions[compdef] )) || { autoload -Uz compinit && compinit -i -D }
compdef _cr_complete cr claude
`,
  fish: `function claude --wraps cr; CR_ALIAS=1 cr $argv; end
complete -c cr -k -a '(command cr setup complete -- (commandline -opc)[2..-1] 2>/dev/null)'
`,
  powershell: `function Invoke-CrAsClaude {
  # A function is given Read,Edit as a list, where a program is given one word.
  $words = @($args | ForEach-Object { if ($_ -is [array]) { $_ -join ',' } else { $_ } })
  $env:CR_ALIAS = '1'
  try { if ($MyInvocation.ExpectingInput) { $input | cr @words } else { cr @words } } finally { $env:CR_ALIAS = $null }
}
Set-Alias -Name claude -Value Invoke-CrAsClaude
Register-ArgumentCompleter -Native -CommandName cr, claude -ScriptBlock {
  param($word, $ast, $cursor)
  $before = @($ast.CommandElements | Select-Object -Skip 1 |
    Where-Object { $_.Extent.EndOffset -lt $cursor } | ForEach-Object { $_.Extent.Text })
  cr setup complete '--' @before 2>$null | ForEach-Object {
    $value, $description = $_ -split "\`t", 2
    if ($value.StartsWith($word)) {
      [System.Management.Automation.CompletionResult]::new($value, $value, 'ParameterValue', "$description ")
    }
  }
}
`,
};

export const SHELLS = Object.keys(SCRIPTS);

/** `typed` may be a name in any case, or a path such as $SHELL. */
export function shellSnippet(typed: string): string {
  const name = typed
    .trim()
    .toLowerCase()
    .replace(/^.*[\\/]|\.exe$/g, '')
    .replace('pwsh', 'powershell');
  if (!SHELLS.includes(name))
    throw new UsageError(`"${typed}" is not a shell that cr knows`, [`Give one of: ${SHELLS.join(', ')}.`]);
  return SCRIPTS[name] as string;
}
