// Writes dsh's minimal preset and its registered tools to `config.output`, and exits.
import { readFileSync, writeFileSync } from 'node:fs'

export const name = 'outrider-minimal'
export const inject = ['tools']

export function apply(ctx, { preset, output }) {
  ctx.get('appReady').onReady(() => {
    const found = { preset: readFileSync(preset, 'utf8'), tools: ctx.tools.schemas() }
    writeFileSync(output, JSON.stringify(found))
    process.exit(0)
  })
}
