// The dsh plugin. It connects to the Python sidecar and hands it the agents of Outrider's modes.
//
// config.fd       a socket to a sidecar that the launcher started; dsh exits when it closes
// config.command  otherwise, how to start the sidecar when it is first needed. It talks on fd 3.
// config.idle     provider -> milliseconds without a byte after which a request fails
// config.modes    preset id -> mode. Without it every agent is Outrider's.
import { spawn } from 'node:child_process'
import { Socket } from 'node:net'
import { forwardEvents } from './events.mjs'
import { operations } from './operations.mjs'
import { Peer } from './peer.mjs'

export const name = 'outrider'
export const inject = ['agents', 'llm', 'loader', 'sessions', 'tools']

export async function apply(ctx, config) {
  const { createUserMessage } = await ctx.loader.import('@deepseek-ai/dsh-llm')
  let peer

  const bridge = {
    /** Tool calls in progress, by the number that the sidecar knows them by. */
    calls: new Map(),
    /** Children whose follow-up the sidecar is waiting for. */
    awaited: new Set(),
    idle: config.idle ?? {},
    message: (text, source, images = []) =>
      createUserMessage({ content: [{ type: 'text', text }, ...images], source }),
    call: (method, params, signal) => connection().call(method, params, signal),
    notify: (method, params) => peer?.notify(method, params),
    save: async agent => ctx.sessions.flush(agent.session),
    modeOf: agent => config.modes?.[ctx.get('agentPresets')?.composedPreset(agent.ctx)],
    owns: agent => config.modes === undefined || bridge.modeOf(agent) !== undefined,
    describe(agent) {
      const { cwd, origin, parentSession } = agent.session.header
      return {
        id: agent.id,
        cwd,
        parent: origin === 'subagent' ? parentSession : undefined,
        source: origin === 'subagent' ? undefined : parentSession,
        mode: bridge.modeOf(agent),
        sandbox: ctx.get('sandboxPolicy')?.overrideOf(agent.session),
        picked: ctx.get('sessionProjections').stateOf(agent.session, 'modelSelection')?.pending,
        fallback: ctx.get('agentDefaultModel')?.currentSelection(),
      }
    },
  }
  bridge.operations = operations(ctx, bridge)

  function connection() {
    if (config.command && (!peer || peer.failure)) peer = start(config, bridge.operations)
    return peer
  }

  forwardEvents(ctx, bridge)
  ctx.provide('outrider', bridge)
  ctx.effect(() => () => peer?.stop?.())

  if (config.fd !== undefined) {
    ctx.get('appReady').onReady(() => {
      const socket = new Socket({ fd: config.fd })
      peer = new Peer(socket, socket, bridge.operations)
      socket.on('close', () => {
        peer.fail(new Error('The Outrider sidecar has stopped.'))
        process.kill(process.pid, 'SIGTERM')
      })
    })
  }
}

function start({ command: [program, ...args], env, repair }, handlers) {
  const child = spawn(program, args, {
    cwd: '/',
    env: { ...process.env, ...env },
    stdio: ['ignore', 'inherit', 'inherit', 'pipe'],
  })
  const socket = child.stdio[3]
  const peer = new Peer(socket, socket, handlers)
  const fail = () => peer.fail(new Error(`The Outrider sidecar is not running. ${repair}`))
  child.on('error', fail)
  socket.on('close', fail)
  peer.stop = () => socket.end()
  return peer
}
