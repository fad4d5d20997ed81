// Outrider's extension for Oh My Pi. It reports to the Python sidecar and applies the answers.
// Without the sidecar it changes nothing. `outrider install omp` writes the files beside it.
import { spawn } from 'node:child_process'
import { homedir } from 'node:os'
import { resolve } from 'node:path'
import { Peer } from './peer.mjs'
import sidecar from './sidecar.json'

const EDITOR = 'str_replace_editor'
const PATIENCE = 25_000 // omp cuts a handler off at 30 s
// The built-in tool whose approval rules each command falls under. omp needs the answer at once.
const COUNTERPARTS = { view: 'read', create: 'write' }
// omp loads this file again for every subagent.
const shared = (globalThis[Symbol.for('outrider')] ??= { said: new Set() })

function start() {
  const [program, ...args] = sidecar.command
  const env = { ...process.env, ...sidecar.env }
  const child = spawn(program, args, { cwd: '/', env, stdio: ['pipe', 'pipe', 'ignore'] })
  const peer = new Peer(child.stdout, child.stdin, {
    key: ({ provider }) => shared.models.getApiKeyForProvider(provider),
  })
  peer.stop = () => {
    peer.fail(new Error(sidecar.stopped))
    child.kill()
  }
  child.on('error', peer.stop)
  child.stdout.on('close', peer.stop)
  return peer
}

async function call(method, params, ctx) {
  const peer = (shared.peer ??= start())
  shared.models = ctx.modelRegistry
  const timer = setTimeout(peer.stop, PATIENCE)
  return peer.call(method, params).finally(() => clearTimeout(timer))
}

function sayOnce(ctx, { message }) {
  if (shared.said.has(message)) return
  shared.said.add(message)
  if (ctx.hasUI) ctx.ui.notify(message, 'warning')
  else console.error(message)
}

export default async function outrider(pi) {
  // omp serves these modules from its own bundle. 18.2 has neither, and reads settings by name.
  const [{ cfgToolsApproval }, { approvalTargetKey }] = pi.pi.Settings.prototype.get
    ? [{}, {}]
    : await Promise.all([
        import('@oh-my-pi/pi-coding-agent/tools/settings'),
        import('@oh-my-pi/pi-coding-agent/tools/approval-targets'),
      ])
  const rulesOf = settings => cfgToolsApproval?.get(settings) ?? settings.get('tools.approval')
  let cwd
  let conversation = [] // what the coming request is made from; the session's own list lags

  function describe(ctx, messages) {
    const id = ctx.sessionManager.getSessionId()
    const agents = pi.pi.AgentRegistry.global().list()
    const { kind, session } = agents.find(a => a.session?.sessionManager.getSessionId() === id) ?? {}
    return {
      id,
      kind,
      cwd: ctx.cwd,
      folder: pi.pi.getAgentDir(),
      model: ctx.model && { id: ctx.model.id, provider: ctx.model.provider, api: ctx.model.api },
      prompt: ctx.getSystemPrompt()[0]?.slice(0, 200),
      tools: pi.getActiveTools(),
      planning: session?.getPlanModeState()?.enabled,
      approval: session && rulesOf(session.settings),
      messages: (messages ?? session?.messages ?? []).map(m => ({
        role: m.role,
        timestamp: new Date(m.timestamp).getTime() || 0,
        stopReason: m.stopReason,
        attribution: m.attribution,
        customType: m.customType,
        content: m.customType && m.content,
      })),
    }
  }

  async function ask(method, ctx, messages, more) {
    try {
      return await call(method, { session: describe(ctx, messages), ...more }, ctx)
    } catch (error) {
      sayOnce(ctx, error)
    }
  }

  pi.on('before_agent_start', async (_event, ctx) => {
    const wanted = Boolean(await ask('anchors', ctx, []))
    const active = pi.getActiveTools()
    if (wanted === active.includes(EDITOR)) return
    await pi.setActiveTools(wanted ? [...active, EDITOR] : active.filter(name => name !== EDITOR))
  })

  pi.on('context', ({ messages }, ctx) => {
    // A side turn runs beside the agent's own, and may come between this and its request.
    const beside = messages.some(m => m.role === 'developer' && m.content[0]?.text?.startsWith(sidecar.sideTurn))
    if (!beside) conversation = messages
    cwd = ctx.cwd
  })

  pi.on('before_provider_request', async ({ payload }, ctx) => {
    if (!pi.getActiveTools().includes(EDITOR)) return undefined
    return (await ask('request', ctx, conversation, { payload })) ?? undefined
  })

  pi.registerTool({
    name: EDITOR,
    label: 'Editor',
    description: 'View, create and edit files.',
    parameters: { type: 'object' }, // the sidecar lists the real schema, and checks the arguments
    hidden: true,
    defaultInactive: true,
    approval(args, context) {
      const policyKey = Object.hasOwn(COUNTERPARTS, args.command) ? COUNTERPARTS[args.command] : 'edit'
      const rules = context?.settings ? rulesOf(context.settings) : {}
      const policy = rules[EDITOR] ? undefined : rules[policyKey]
      const reason = policy && `tools.approval.${policyKey} is ${policy}`
      // omp 18 looks the rule up by its key; 19 takes the rule itself.
      return { tier: policyKey === 'read' ? 'read' : 'write', policyKey, policy, reason }
    },
    // For restricted folders and remembered approvals: the file that the sidecar will open.
    approvalCacheTargets: ({ path }) =>
      typeof path === 'string'
        ? [approvalTargetKey(cwd, resolve(cwd, path.replace(/^~\//, () => `${homedir()}/`)))]
        : [],
    formatApprovalDetails: args =>
      Object.entries(args).map(([name, value]) => `${name}: ${JSON.stringify(value)}`.slice(0, 2000)),
    async execute(_id, args, _signal, _onUpdate, ctx) {
      const text = await call('editor', { session: describe(ctx, []), arguments: args }, ctx)
      return { content: [{ type: 'text', text }] }
    },
  })

  pi.registerCommand('dsh', {
    description: 'Minimal anchoring: status, on, off, dump on|off',
    async handler(line, ctx) {
      await call('command', { session: describe(ctx), line }, ctx).then(
        text => ctx.ui.notify(text, 'info'),
        error => ctx.ui.notify(error.message, 'error'),
      )
    },
  })
}
