// Cards in the chat for Outrider's edits and delegations.
const CARDS = 'tool.call.toolview'
const EDITS = ['edit', 'write', 'apply_patch', 'hashline_edit']
const DELEGATIONS = ['task', 'explore', 'librarian', 'oracle', 'metis', 'momus', 'multimodal-looker', 'subagent_explore', 'subagent_editor', 'subagent_general', 'subagent_verify', 'subagent_opencode', 'tool']
const LINE_KINDS = { '+': 'added', '-': 'removed', '@': 'hunk' }

const resultOf = block => (block.content ?? []).map(part => part.text ?? '').join('\n')

function argumentsOf(block) {
  try {
    const given = JSON.parse((block.call ?? block).argsRaw)
    return { ...given, ...given.arguments }
  } catch {
    return {} // still streaming
  }
}

function Diff({ path, diff }) {
  const lines = diff.replace(/^--- .*\n\+\+\+ .*\n/, '').replace(/\n$/, '').split('\n')
  const count = mark => lines.filter(line => line[0] === mark).length
  return h('details', { className: 'or-card', open: true },
    h('summary', { className: 'or-line' },
      h(Icon, { name: 'edit' }),
      h('span', { className: 'or-clip or-strong' }, path),
      h('span', { className: 'or-added' }, `+${count('+')}`),
      h('span', { className: 'or-removed or-grow' }, `−${count('-')}`),
      h(Icon, { name: 'down' })),
    h('pre', { className: 'or-diff', tabIndex: 0 },
      lines.map((line, n) => h('span', { key: n, 'data-line': LINE_KINDS[line[0]] }, `${line}\n`))))
}

function Delegation(props) {
  const { block, toolName, phase } = props
  const { view } = useChat(props)
  const given = argumentsOf(block)
  const task = block.meta?.task
  const live = view?.team.agents.find(agent => agent.id === task?.id)
  const returned = phase !== 'result' ? 'running' : block.isError ? 'error' : 'started'
  const name = given.subagent_type || given.category || given.name || toolName.replace('subagent_', '')
  const result = resultOf(block)
  return h('details', { className: 'or-card' },
    h('summary', { className: 'or-line' },
      h(Icon, { name: 'team' }),
      h('span', { className: 'or-strong' }, String(task?.role ?? name)),
      h('span', { className: 'or-clip or-grow' }, String(given.description || given.prompt || '')),
      h('span', { className: 'or-quiet or-small' }, shortModel(task?.model ?? live?.models.at(-1) ?? '')),
      h(Badge, { state: task?.status ?? live?.status ?? returned }),
      h(Icon, { name: 'down' })),
    given.prompt && h('p', { className: 'or-quiet' }, String(given.prompt)),
    result && h('p', null, result))
}

/** A call of the lookup tool that is neither an edit nor a delegation. */
function Lookup({ block }) {
  const given = argumentsOf(block)
  return h('details', { className: 'or-card' },
    h('summary', { className: 'or-line' },
      h('span', { className: 'or-strong' }, String(given.name ?? 'tool')),
      h('span', { className: 'or-clip or-grow' }, given.arguments ? JSON.stringify(given.arguments) : String(given.query ?? '')),
      block.isError && h(Badge, { state: 'error' }),
      h(Icon, { name: 'down' })),
    h('p', null, resultOf(block)))
}

parts.push({
  what: 'edit and delegation cards',
  start(ctx) {
    function Card(props) {
      const { block, toolName } = props
      const diffs = block.meta?.diffs
      if (typeof diffs?.[0]?.diff === 'string') return diffs.map((diff, n) => h(Diff, { key: n, ...diff }))
      if (!EDITS.includes(toolName)) return h(toolName === 'tool' && !block.meta?.task ? Lookup : Delegation, props)
      // dsh's own modes have `edit` and `write` too, and keep dsh's card.
      const theirs = ctx.slots.entries(CARDS).find(({ options }) => options.key === 'edit' && !options.priority)
      return h(theirs.component, props)
    }
    for (const key of [...EDITS, ...DELEGATIONS]) place(ctx, CARDS, { key, priority: -1, locale: 'conversation' }, Card)
  },
})
