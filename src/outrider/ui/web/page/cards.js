// Cards in the chat for Outrider's edits and delegations.
import { PlanCard } from './approval.js'
import { Badge, Card, clipped, h, p, span } from './elements.js'
import { useChat } from './feed.js'
import { shortModel } from './format.js'
import { Icon } from './icons.js'
import { place, stock } from './slots.js'

const SLOT = 'tool.call.toolview'
const EDITS = ['edit', 'write', 'apply_patch', 'hashline_edit']
const DELEGATIONS = [
  'task', 'explore', 'librarian', 'oracle', 'metis', 'momus', 'multimodal-looker',
  'subagent_explore', 'subagent_editor', 'subagent_general', 'subagent_verify', 'subagent_opencode',
]
const LOOKUP = 'tool' // calls any of the others by name
const LINE_KINDS = { '+': 'added', '-': 'removed', '@': 'hunk' }

const resultOf = block => (block.content ?? []).map(part => part.text ?? '').join('\n')

/** A model may send anything for an argument that should be text. */
const asText = value => (typeof value === 'string' ? value : (JSON.stringify(value) ?? ''))

function argumentsOf(block) {
  try {
    const given = JSON.parse((block.call ?? block).argsRaw)
    return { ...given, ...given.arguments }
  } catch {
    return {} // still streaming
  }
}

function Diff({ path, diff, counts }) {
  const lines = diff.replace(/^--- .*\n\+\+\+ .*\n/, '').replace(/\n$/, '').split('\n')
  const count = mark => lines.filter(line => line[0] === mark).length
  const [added, removed] = counts ?? [count('+'), count('-')] // 0.1.0 logged no counts
  const note = lines.at(-1).startsWith('[') && lines.pop()
  const summary = [
    h(Icon, { name: 'edit' }),
    clipped('or-strong', path),
    span('or-added', `+${added}`),
    span('or-removed or-rest', `−${removed}`),
  ]
  return h(Card, { summary, open: true },
    h('pre', { className: 'or-diff', tabIndex: 0 },
      lines.map((line, n) => h('span', { key: n, 'data-line': LINE_KINDS[line[0]] }, `${line}\n`))),
    note && p('or-quiet', note))
}

function Delegation(props) {
  const { block, toolName, phase, sessionId, callId } = props
  const { view } = useChat(props)
  const given = argumentsOf(block)
  const task = block.meta?.task
  const live = view?.team.agents.findLast(({ id, parent, calls }) =>
    task ? id === task.id : parent === sessionId && calls.includes(callId))
  const asked = given.subagent_type || given.category || given.name
  const failed = block.error?.name === 'AbortError' ? 'stopped' : 'error'
  const returned = block.isError ? failed : 'started'
  const state = task?.status ?? live?.status ?? (phase === 'result' ? returned : 'running')
  const summary = [
    h(Icon, { name: 'team' }),
    span('or-strong', asText(task?.role || asked || toolName.replace('subagent_', ''))),
    clipped('or-grow', asText(given.description || given.prompt)),
    span('or-quiet or-small', shortModel(task?.model ?? live?.models.at(-1) ?? '')),
    h(Badge, { state }),
  ]
  const [prompt, result] = [asText(given.prompt), resultOf(block)]
  return h(Card, { summary }, prompt && p('or-quiet', prompt), result && p('', result))
}

/** A call through the lookup tool that is neither an edit nor a delegation. */
function Lookup({ block }) {
  const given = argumentsOf(block)
  const summary = [
    span('or-strong', asText(given.name ?? LOOKUP)),
    clipped('or-grow', asText(given.arguments ?? given.query)),
    block.isError && h(Badge, { state: 'error' }),
  ]
  return h(Card, { summary }, p('', resultOf(block)))
}

export const cards = {
  what: 'edit and delegation cards',
  start(ctx) {
    function ToolCard(props) {
      const { block: { meta }, toolName } = props
      if (typeof meta?.diffs?.[0]?.diff === 'string') {
        return meta.diffs.map((diff, n) => h(Diff, { key: n, ...diff, counts: meta.counts?.[n] }))
      }
      if (meta?.proposal) return h(PlanCard, props)
      // An edit that failed or is under way, or one made in dsh's own modes, keeps dsh's card.
      if (EDITS.includes(toolName)) return h(stock(SLOT, 'edit'), props)
      const name = toolName === LOOKUP ? argumentsOf(props.block).name : toolName
      return h(meta?.task || DELEGATIONS.includes(name) ? Delegation : Lookup, props)
    }

    for (const key of [...EDITS, ...DELEGATIONS, LOOKUP]) {
      place(ctx, SLOT, { key, priority: -1, locale: 'conversation' }, ToolCard)
    }
  },
}
